package tflintguard_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/textproto"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plugsafe/plugsafe/internal/testkit"
)

// An editor is the client of "tflint --langserver", with main.tf open.
type editor struct {
	t      *testing.T
	cmd    *exec.Cmd
	uri    string
	in     io.WriteCloser
	out    *bufio.Reader
	stderr bytes.Buffer
}

type object = map[string]any

func (p *project) edit(args ...string) *editor {
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	p.t.Cleanup(cancel)
	e := &editor{t: p.t, uri: "file:///" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(p.dir, "main.tf")), "/")}
	e.cmd = exec.CommandContext(ctx, p.tflint, append(args, "--langserver")...)
	e.cmd.Dir, e.cmd.Env, e.cmd.Stderr = p.dir, testkit.Env(p.env...), &e.stderr
	in, err := e.cmd.StdinPipe()
	e.must(err)
	out, err := e.cmd.StdoutPipe()
	e.must(err)
	e.in, e.out = in, bufio.NewReader(out)
	e.must(e.cmd.Start())
	e.ask("initialize")
	return e
}

func (e *editor) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *editor) send(message object) {
	message["jsonrpc"] = "2.0"
	body, err := json.Marshal(message)
	e.must(err)
	_, err = fmt.Fprintf(e.in, "Content-Length: %d\r\n\r\n%s", len(body), body)
	e.must(err)
}

// ask makes a request, and returns the diagnostics that came before its answer.
func (e *editor) ask(method string) string {
	e.send(object{"id": 1, "method": method, "params": object{}})
	var shown strings.Builder
	for {
		header, err := textproto.NewReader(e.out).ReadMIMEHeader()
		e.must(err)
		size, err := strconv.Atoi(header.Get("Content-Length"))
		e.must(err)
		body := make([]byte, size)
		_, err = io.ReadFull(e.out, body)
		e.must(err)
		var message struct {
			Method string
			Params struct{ Diagnostics []struct{ Message string } }
		}
		e.must(json.Unmarshal(body, &message))
		if message.Method == "" {
			return shown.String()
		}
		for _, d := range message.Params.Diagnostics {
			shown.WriteString(d.Message + "\n")
		}
	}
}

// typeIn replaces the text, and returns what the editor is then shown.
func (e *editor) typeIn(text string) string {
	e.send(object{"method": "textDocument/didChange", "params": object{
		"textDocument": object{"uri": e.uri}, "contentChanges": []object{{"text": text}},
	}})
	return e.ask("$/barrier") // the server works in order, so even a refusal shows that it is done
}

// quit returns the server's log.
func (e *editor) quit() string {
	e.ask("shutdown")
	e.send(object{"method": "exit"})
	e.must(e.cmd.Wait())
	return e.stderr.String()
}

func TestLanguageServerLintsTheNextEdit(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		for _, env := range []string{"FAULTY_BY=panic", byGoexit, keepGoing} {
			p := h.project(t, thing(`other = 1`), env)
			e := p.edit()
			const keystrokes = 4
			for i := range keystrokes {
				shown := e.typeIn(thing(`boom = "`+strings.Repeat("x", i)+`"`, `after = 1`))
				if env == keepGoing {
					testkit.Contains(t, shown, "crashed in rule faulty_boom", "found after")
				}
			}
			if shown := e.typeIn(thing(`before = 1`)); shown != "found before\n" {
				t.Errorf("%s: the next edit shows %q", env, shown)
			}
			testkit.Contains(t, e.quit(), "crashed in rule faulty_boom")
			if report, _ := p.report(); report.Count != keystrokes {
				t.Errorf("%s: the report counts %d crashes, want %d", env, report.Count, keystrokes)
			}
		}
	})
}

// The server checks its flags against the rules' names before all else, and
// drops the text of an error in applying the config.
func TestLanguageServerShowsAMethodsCrash(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		for _, method := range []string{"VersionConstraint", "RuleNames", "ApplyConfig", "NewRunner"} {
			e := h.project(t, thing(`other = 1`), "FAULTY_IN="+method).edit("--enable-rule=faulty_after")
			if shown := e.typeIn(thing(`after = 1`)); shown != "" {
				t.Errorf("rules ran after a crash in %s: %q", method, shown)
			}
			testkit.Contains(t, e.quit(), "crashed in "+method)
		}

		e := h.project(t, thing(`other = 1`), "FAULTY_IN=ConfigSchema", "TFLINT_LOG=error").edit()
		e.typeIn(thing(`after = 1`))
		log := e.quit()
		testkit.Contains(t, log, "plugsafe recovered from a crash", "broken ConfigSchema")
		testkit.Lacks(t, log, "Failed to parse")
	})
}
