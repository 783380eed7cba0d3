package render

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tfreplan/tfreplan/internal/value"
	"github.com/tfreplan/tfreplan/pkg/secret"
)

// markup writes text as GitHub Flavored Markdown in such a way that it stays text.
//
// Backslashes are not enough for that: GitHub and GitLab look for @mentions, #references and
// :emoji: after they have rendered the Markdown, and leave only code alone. So all but
// plain words is put in code spans.
type markup struct{ scrubber *secret.Scrubber }

const (
	maxCode  = 300
	maxProse = 1500
)

// line makes one scrubbed line of at most limit bytes, not counting the mark of a cut.
func (m markup) line(text string, limit int) string {
	return strings.TrimSpace(Defuse(value.Shorten(m.scrubber.MaskCredentials(text), limit)))
}

// paragraph joins the lines of a text, after it has scrubbed any credential that spans them.
func (m markup) paragraph(text string) string {
	return m.line(oneLine(m.scrubber.MaskCredentials(text)), maxProse)
}

// code writes a name or a value as one code span.
func (m markup) code(text string) string { return codeSpan(m.line(text, maxCode)) }

var backticks = regexp.MustCompile("`+")

// codeSpan fences a line with more backticks than it has in a row.
func codeSpan(line string) string {
	if line == "" {
		return ""
	}
	fence := "`"
	for _, run := range backticks.FindAllString(line, -1) {
		fence, line = max(fence, run+"`"), " "+strings.TrimSpace(line)+" "
	}
	return fence + line + fence
}

var (
	// proseWord splits a word from the punctuation around it. What our own sentences put in backticks is one word.
	proseWord = regexp.MustCompile("(\\(?)(`[^`]+`|\\S+?)(\\)?[.,:;?]?\\)?)(?: +|$)")
	plainWord = regexp.MustCompile(`^(\pL+(['-]\pL+)*|\d+(\.\d+)*|(\d+[hms])+)$`)
)

// prose writes a sentence that may quote a user's text, such as "module.eks was edited".
// Neighbouring words that are not plain share a code span, so that a flag and its value can be copied.
func (m markup) prose(text string) string {
	var words, code []string
	endCode := func(punctuation string) {
		if len(code) > 0 {
			words, code = append(words, codeSpan(strings.Join(code, " "))+punctuation), nil
		}
	}
	for i, match := range proseWord.FindAllStringSubmatch(m.paragraph(text), -1) {
		before, word, after := match[1], match[2], match[3]
		// A number is not plain where it would start a list ("1.") or is a flag's value ("--max-age 5m").
		afterFlag := len(code) > 0 && strings.HasPrefix(code[len(code)-1], "--")
		specialNumber := word[0] >= '0' && word[0] <= '9' && (i == 0 && after != "" || afterFlag)
		switch quoted := strings.Trim(word, "`"); {
		case plainWord.MatchString(word) && !specialNumber:
			endCode("")
			words = append(words, before+word+after)
		case quoted != "" && len(quoted) == len(word)-2 && word[0] == '`' && word[len(word)-1] == '`':
			endCode("")
			words = append(words, before+codeSpan(quoted)+after)
		case before != "" || strings.Contains(word, "("):
			// The brackets may be the word's own, as in plantimestamp() or (sensitive).
			punctuation := after[strings.LastIndex(after, ")")+1:]
			code = append(code, before+word+strings.TrimSuffix(after, punctuation))
			if punctuation != "" {
				endCode(punctuation)
			}
		default:
			code = append(code, word)
			if after != "" {
				endCode(after)
			}
		}
	}
	endCode("")
	return strings.Join(words, " ")
}

const (
	// maxSection keeps all sections together within the 65,536 bytes of a GitHub comment.
	maxSection = 5500
	maxRows    = 100
	// maxUnfolded is the most rows that are shown without a click.
	maxUnfolded = 10
)

// rows writes as many items as fit in a section, one a line, and says how many are left out.
func rows[T any](items []T, row func(T) string) string {
	var b strings.Builder
	for i, item := range items {
		text := row(item)
		if i == maxRows || b.Len()+len(text) > maxSection {
			fmt.Fprintf(&b, "\n%d more are in the JSON report (`--report FILE`, or `inspect --json`).\n", len(items)-i)
			break
		}
		b.WriteString(text + "\n")
	}
	return b.String()
}

// table writes items under the given column titles. A column that is empty throughout is left out.
func table[T any](titles []string, items []T, cells func(T) []string) string {
	if len(items) == 0 {
		return ""
	}
	used := make([]bool, len(titles))
	for _, item := range items[:min(len(items), maxRows)] {
		for i, cell := range cells(item) {
			used[i] = used[i] || cell != ""
		}
	}
	row := func(cells []string) string {
		line := "|"
		for i, cell := range cells {
			if used[i] {
				line += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
			}
		}
		return line
	}
	header := row(titles)
	return header + "\n|" + strings.Repeat("---|", strings.Count(header, "|")-1) + "\n" + rows(items, func(item T) string { return row(cells(item)) })
}

// part writes a titled part of a comment, or nothing if it has no body. The title must be our own text.
func part(title, body string, folded bool) string {
	switch {
	case body == "":
		return ""
	case folded:
		return "\n<details><summary>" + title + "</summary>\n\n" + body + "\n</details>\n"
	default:
		return "\n**" + title + "**\n\n" + body
	}
}

// countedPart is a part with a number of rows, which is folded if they are many.
func countedPart(title string, count int, body string) string {
	return part(fmt.Sprintf("%s (%d)", title, count), body, count > maxUnfolded)
}
