package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
)

// A call is one run of a subcommand.
type call struct {
	streams
	command
	flags *flag.FlagSet
	args  []string
}

func newCall(cmd command, args []string, s streams) *call {
	flags := flag.NewFlagSet(cmd.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return &call{s, cmd, flags, args}
}

// optionWords rewords package flag's errors, which speak of flags with one dash.
var optionWords = strings.NewReplacer(
	"flag provided but not defined: -", "unknown option --",
	"flag needs an argument: -", "no value for --",
	" for flag -", " for --",
)

// parse returns the operands. Options may come before, between or after them,
// up to "--". Unless ok, the command is over and code is its exit code.
func (c *call) parse() (operands []string, code int, ok bool) {
	args, literal := c.args, []string(nil)
	if i := slices.Index(args, "--"); i >= 0 {
		args, literal = args[:i], args[i+1:]
	}
	for {
		err := c.flags.Parse(args)
		switch {
		case errors.Is(err, flag.ErrHelp):
			c.help()
			return nil, exitOK, false
		case err != nil:
			return nil, c.misuse(optionWords.Replace(err.Error())), false
		case c.flags.NArg() == 0:
			return append(operands, literal...), exitOK, true
		}
		operands, args = append(operands, c.flags.Arg(0)), c.flags.Args()[1:]
	}
}

func (c *call) help() {
	fmt.Fprintf(c.stdout, "Usage: %s\n\n%s.\n\nOptions:\n", strings.TrimSpace("plugsafe "+c.name+" [OPTIONS] "+c.operands), c.summary)
	c.flags.VisitAll(func(f *flag.Flag) {
		value, text := flag.UnquoteUsage(f)
		fmt.Fprintf(c.stdout, "  %-20s %s\n", strings.TrimSpace("--"+f.Name+" "+value), text)
	})
}

func (c *call) misuse(problem string) int {
	return c.fail(fmt.Errorf(`%s; see "plugsafe %s --help"`, problem, c.name))
}

// fail reports an error, and returns the exit code for it.
func (s streams) fail(err error) int {
	s.note(err.Error())
	return exitTrouble
}

// note tells the user something beside the output.
func (s streams) note(text string) { fmt.Fprintln(s.stderr, "plugsafe: "+oneLine(text)) }

// named returns an error that names a file once.
func named(name string, err error) error {
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// A format is the form of a command's output.
type format struct{ json, markdown bool }

func (c *call) formatFlags() *format {
	f := new(format)
	c.flags.BoolVar(&f.json, "json", false, "print JSON")
	c.flags.BoolVar(&f.markdown, "markdown", false, "print Markdown, for an issue or a comment")
	return f
}

func (f *format) conflicts() bool { return f.json && f.markdown }

const formatConflict = "choose one of --json and --markdown"

func (c *call) printJSON(v any) {
	e := json.NewEncoder(c.stdout)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil && c.stdout.err == nil {
		c.stdout.err = err
	}
}
