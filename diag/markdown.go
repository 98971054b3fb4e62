package diag

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/plugsafe/plugsafe/internal/diag/markdown"
	"github.com/plugsafe/plugsafe/internal/diag/printable"
	"github.com/plugsafe/plugsafe/internal/diag/symbol"
)

// maxLink is well under the 2,083 characters at which some browsers and
// shells cut a URL.
const maxLink = 1500

// Markdown is the whole crash, for a bug report.
func (c *Crash) Markdown() string {
	var facts strings.Builder
	fact := func(name, value string) {
		if value = strings.Trim(value, " /"); value != "" {
			fmt.Fprintf(&facts, "- **%s:** %s\n", name, markdown.Code(value))
		}
	}
	fact("Cause", string(c.Cause))
	fact("Kind", c.Kind)
	fact("Type", c.Type)
	fact("Culprit", c.Culprit)
	for _, s := range c.Scopes {
		fact("Scope", s.Key+"="+s.Value)
	}
	fact("Build", c.Build.Name+" "+c.Build.Version)
	fact("Revision", c.Build.Revision)
	fact("Go", c.Build.GoVersion+" "+c.Build.OS+"/"+c.Build.Arch)
	if !c.Time.IsZero() {
		fact("Time", c.Time.UTC().Format(time.RFC3339))
	}
	if c.Count > 1 {
		fact("Count", fmt.Sprint(c.Count))
	}
	fact("Fingerprint", c.Fingerprint)
	fact("ID", c.ID)

	var advice string
	if c.Advice != "" {
		advice = "**For the author:** " + markdown.Escape(c.Advice)
	}
	return paragraphs(
		"### "+markdown.Escape(c.release()+" "+c.verb()),
		markdown.Block(c.Message),
		strings.TrimSuffix(facts.String(), "\n"),
		markdown.Escape(c.knownIssue()),
		markdown.Escape(strings.Join(c.Notes, " ")),
		advice,
		section("Evidence", strings.Join(c.Evidence, "\n")),
		section("Stack", c.stack()),
	) + "\n"
}

func section(title, text string) string {
	if text == "" {
		return ""
	}
	return "#### " + title + "\n\n" + markdown.Block(text)
}

func (c *Crash) stack() string {
	var lines []string
	for _, f := range c.Frames {
		lines = append(lines, fmt.Sprintf("%s(...)\n\t%s:%d", f.Function, f.File, f.Line))
	}
	if c.FramesOmitted > 0 {
		lines = append(lines, fmt.Sprintf("...%d frames elided...", c.FramesOmitted))
	}
	if f := c.CreatedBy; f != nil {
		lines = append(lines, fmt.Sprintf("created by %s\n\t%s:%d", f.Function, f.File, f.Line))
	}
	return strings.Join(lines, "\n")
}

// IssueLink is Build.IssueURL with a title and a short body filled in, in at
// most 1,500 characters. It is empty unless that is an http or https URL.
func (c *Crash) IssueLink() string {
	u, err := url.Parse(c.Build.IssueURL)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || len(u.String()) > maxLink {
		return ""
	}
	u.Path = strings.TrimSuffix(u.Path, "/")
	switch {
	case strings.HasSuffix(u.Path, "/issues"):
		u.Path += "/new"
	case u.Host == "github.com" && strings.Count(u.Path, "/") == 2:
		u.Path += "/issues/new"
	}
	titleKey, bodyKey := "title", "body"
	if strings.Contains(u.Path, "/-/issues") { // GitLab
		titleKey, bodyKey = "issue[title]", "issue[description]"
	}
	bare, query := u.String(), u.Query()
	// Escaping can triple the text, so shorten it until the link fits.
	for room := 480; room >= 30; room /= 2 {
		query.Set(titleKey, c.issueTitle(min(room, 120)))
		query.Set(bodyKey, c.issueBody(room))
		u.RawQuery = query.Encode()
		if link := printable.Line(u.String(), 2*maxLink); len(link) <= maxLink {
			return link
		}
	}
	return printable.Line(bare, maxLink)
}

func (c *Crash) issueTitle(room int) string {
	title := cmp.Or(c.Kind, string(c.Cause))
	if c.Culprit != "" {
		title += " in " + symbol.Short(c.Culprit)
	}
	return printable.Line("Crash: "+title, room)
}

func (c *Crash) issueBody(room int) string {
	lines := []string{c.release(), printable.Line(c.message(), room/2)}
	if top := c.topFrames(); len(top) > 0 {
		lines = append(lines, "at "+c.shortFrame(top[0]))
	}
	body := printable.Text(strings.Join(lines, "\n"), room) + "\nfingerprint " + c.Fingerprint
	if c.Report == "" {
		return markdown.Block(body)
	}
	return markdown.Block(body) + "\nPlease attach the report."
}
