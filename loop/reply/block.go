package reply

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mull-agent/mull/internal/reasoning"
	"github.com/mull-agent/mull/internal/text"
)

// A flaw is why some text is not a whole block.
type flaw struct {
	why string
	// open is set if more text could complete it.
	open bool
	// heredoc is the closing word that is still to come.
	heredoc string
	// stray is set if the text has run on into the rest of the reply.
	stray bool
}

// failed is an attempt at a block that ends the turn, though nothing runs.
func failed(why string) part {
	return part{endsTurn: true, problem: "Nothing ran: " + why + ". " + blockForm}
}

// final reports whether the text did end there, and is simply not valid.
func (f *flaw) final() bool { return !f.open && !f.stray }

// blockPart is code as a block, if it is one.
func blockPart(code string) part {
	code = trimBlankLines(strings.ReplaceAll(code, "\r\n", "\n"))
	if _, f := check(code); f != nil {
		return failed(f.why)
	}
	return part{endsTurn: true, block: code}
}

// check asks the shell's grammar whether code is whole, and whether it ends in a comment.
func check(code string) (inComment bool, f *flaw) {
	if code == "" || strings.ContainsRune(code, 0) {
		return false, &flaw{why: "your block is empty or holds a NUL byte"}
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(code), "")
	if err != nil {
		why := "your block is not valid bash (" + text.Line(err.Error(), 160) + ")"
		if at, ok := errors.AsType[syntax.ParseError](err); ok {
			offset := min(int(at.Pos.Offset()), len(code))
			start := strings.LastIndexByte(code[:offset], '\n') + 1
			line, _, _ := strings.Cut(code[start:], "\n")
			why += " at: " + text.Line(line, 120)
		}
		return false, &flaw{why: why, open: syntax.IsIncomplete(err)}
	}
	// Inside quotes and heredocs a fence is part of the command.
	var quoted []span
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Comment:
			inComment = inComment || int(node.End().Offset()) >= len(code)
		case *syntax.DblQuoted:
			quoted = append(quoted, spanOf(node))
		case *syntax.Redirect:
			if node.Hdoc != nil {
				quoted = append(quoted, spanOf(node.Hdoc))
			}
			if f == nil {
				f = checkRedirect(code, node)
			}
		case *syntax.CmdSubst:
			if node.Backquotes && len(node.Stmts) == 0 && !within(quoted, spanOf(node)) {
				f = strayFlaw()
			}
		case *syntax.CallExpr:
			if len(node.Args) > 0 && strings.HasPrefix(node.Args[0].Lit(), "~~~") {
				f = strayFlaw()
			}
		}
		return f == nil
	})
	return inComment, f
}

func spanOf(node syntax.Node) span { return span{int(node.Pos().Offset()), int(node.End().Offset())} }

// within looks only at the latest spans, since only one that the walk is still inside can hold inner.
func within(spans []span, inner span) bool {
	const latest = 64
	for _, outer := range spans[max(len(spans)-latest, 0):] {
		if outer.start <= inner.start && inner.start < outer.end {
			return true
		}
	}
	return false
}

func strayFlaw() *flaw {
	return &flaw{why: "your block is not closed before the next fence or tag", stray: true}
}

// checkRedirect catches what the grammar accepts by accident: a heredoc that
// the end of input cuts off, and a tag that reads as two redirections.
func checkRedirect(code string, r *syntax.Redirect) *flaw {
	rest := code[min(int(r.OpPos.Offset()), len(code)):]
	if reasoning.CloserAt(rest) != "" || prefixOf(rest, []string{"<bash>", "</bash>", "</say>"}) != "" {
		return strayFlaw()
	}
	if r.Op != syntax.Hdoc && r.Op != syntax.DashHdoc {
		return nil
	}
	opener := rest[:min(spanOf(r.Word).end-int(r.OpPos.Offset()), len(rest))]
	if !r.ClosePos.IsValid() {
		word := strings.NewReplacer(`'`, "", `"`, "", `\`, "").Replace(strings.TrimLeft(opener, "<- \t"))
		why := fmt.Sprintf("a heredoc in your block is not closed by a line that is exactly %s", text.Line(word, 40))
		return &flaw{why: why, open: true, heredoc: word}
	}
	// A draft that left its heredoc open is closed by the real block's.
	body := code[r.OpPos.Offset():min(int(r.ClosePos.Offset()), len(code))]
	if i := reasoning.First(body, reasoning.CloserAt); i >= 0 && strings.Contains(body[i:], opener) {
		return strayFlaw()
	}
	return nil
}

// closeBlock ends the block that starts at body at the first of ends where it is whole.
func (s *scanner) closeBlock(body int, indent string, ends iter.Seq[fenceLine]) part {
	var first, last *flaw
	// A failed block reaches as far as is certain: past its heredocs, to the next fence.
	certain, resume := body, len(s.text)
	for end := range ends {
		if last != nil && last.heredoc != "" {
			if !strings.Contains(s.text[certain:end.start], last.heredoc) {
				certain = end.start
				continue
			}
			resume = end.end
		}
		code := trimBlankLines(dedent(s.text[body:end.start], indent))
		s.fuel -= len(code) + 64
		inComment, f := check(code)
		switch {
		case f == nil && end.glued && inComment:
			continue
		case f == nil && end.opens:
			f = strayFlaw()
		case f == nil:
			return part{span: span{end: end.end}, endsTurn: true, block: code}
		}
		last = f
		// The first flaw is the one to report, unless it was only a heredoc that has closed since.
		if first == nil || (first.heredoc != "" && f.final()) {
			first, resume = f, end.end
		}
		certain = end.start
		if !f.open {
			break
		}
	}
	if first == nil {
		first = &flaw{why: "your block is not closed"}
	}
	p := failed(first.why)
	p.end = s.failedBlockEnd(body, resume, last)
	return p
}

// failedBlockEnd returns where a failed block ends. If it holds a closing reasoning tag, it
// was a draft and ends there, unless that tag is inside a heredoc that was properly closed.
func (s *scanner) failedBlockEnd(body, end int, last *flaw) int {
	code := s.text[body:end]
	s.fuel -= len(code)
	i := reasoning.First(code, reasoning.CloserAt)
	if i < 0 || (last != nil && last.final() && strings.Contains(code[:i], "<<")) {
		return end
	}
	return body + i
}

// dedent removes indent from code if every line has it, as in a Markdown list.
func dedent(code, indent string) string {
	if indent == "" {
		return code
	}
	var b strings.Builder
	for line := range strings.Lines(code) {
		rest, ok := strings.CutPrefix(line, indent)
		if !ok && strings.TrimSpace(line) != "" {
			return code
		}
		b.WriteString(rest)
	}
	return b.String()
}

// fencedBlock reads the bash fence f, which starts at i.
func (s *scanner) fencedBlock(i int, f fence) part {
	indent := s.text[len(strings.TrimRight(s.text[:i], " \t")):i]
	if f.midLine {
		indent = ""
	}
	p := s.closeBlock(f.body, indent, func(yield func(fenceLine) bool) {
		for line := range s.fenceLines(f.body, f.marker[:3]) {
			// "Open with ```bash and close with ```" is prose, wherever its lines break.
			inProse := f.midLine && line.glued && s.text[line.start-1] == ' '
			if !inProse && !yield(line) {
				return
			}
		}
	})
	if f.extra != "" {
		p.block = ""
		p.problem = failed("there is more than the language on your block's opening line").problem
	}
	return p
}

// bashTag reads <bash>…</bash>.
func (s *scanner) bashTag(i int) (int, bool) {
	const opener, closer = "<bash>", "</bash>"
	rest, ok := strings.CutPrefix(s.text[i:], opener)
	if !ok || !s.startsLine(i) && strings.HasPrefix(rest, " ") {
		return 0, false
	}
	body := i + len(opener)
	if strings.HasPrefix(strings.TrimLeft(rest, " \n"), "```") {
		return s.cut(i, body), true // the fence inside is the block
	}
	p := s.closeBlock(body, "", func(yield func(fenceLine) bool) {
		for j := s.find(body, closer); j >= 0 && s.fuel >= 0; j = s.find(j+1, closer) {
			if !yield(fenceLine{span: span{j, j + len(closer)}}) {
				return
			}
		}
	})
	if !s.startsLine(i) && !strings.HasPrefix(rest, "\n") && (p.block == "" || !s.endsLine(p.end)) {
		s.doubt(i)
		return 0, false // a mention, in the middle of a sentence
	}
	return s.keep(i, p.end, p), true
}
