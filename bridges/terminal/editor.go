package terminal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"github.com/mull-agent/mull/internal/text"
)

// Longer pastes show as a token, as do those that the text area would alter.
const (
	maxInputRows  = 8
	maxPasteBytes = 2000
)

// maxContentRows bounds the whole input, of which maxInputRows are in view.
const maxContentRows = 10000

// What the editor is told, besides keys.
type (
	status string
	leave  struct{}
	sent   struct{ err error }
)

// An editor is the input at the bottom of a chat.
type editor struct {
	style  Style
	input  textarea.Model
	status string
	// pastes alternates tokens in the input with the text that they stand for.
	pastes []string

	// history is what the person has typed, oldest first.
	history []string
	// back counts the steps taken into history, and draft is the input before them.
	back  int
	draft string

	send func(message string) tea.Cmd
	// queue is the messages not yet durable. The first is being sent.
	queue []string

	updates int
	// leaving is set while a quit waits for the queue to empty. A failed send calls that off, unless closed is set.
	leaving bool
	// closed is set once the events have ended, and gone once the editor has quit.
	closed, gone bool
}

func newEditor(ctx context.Context, opts ChatOptions) *editor {
	e := &editor{style: opts.Style.fit(opts.Out), input: textarea.New(), history: opts.History}
	e.style.Width = cmp.Or(e.style.Width, defaultWidth)
	e.send = func(message string) tea.Cmd {
		return func() tea.Msg { return sent{opts.Send(ctx, message)} }
	}

	var styles textarea.Styles
	styles.Focused.Placeholder = styles.Focused.Placeholder.Faint(e.style.Color)
	styles.Focused.Prompt = styles.Focused.Prompt.Bold(e.style.Color)
	styles.Focused.Selection = styles.Focused.Selection.Reverse(true)
	styles.Cursor.Blink = true
	e.input.SetStyles(styles)
	e.input.SetVirtualCursor(false)
	e.input.SetPromptFunc(2, func(row textarea.PromptInfo) string {
		if row.LineNumber == 0 {
			return "› "
		}
		return "  "
	})
	e.input.Placeholder = "Enter sends, Alt-Enter adds a line, Ctrl-D leaves"
	e.input.ShowLineNumbers = false
	e.input.DynamicHeight = true
	e.input.MaxHeight = maxInputRows
	e.input.MaxContentHeight = maxContentRows
	e.input.MaxWidth = 0
	e.input.KeyMap.InsertNewline.SetKeys("alt+enter", "shift+enter", "ctrl+j")
	// These would run the machine's clipboard programs; the terminal's own paste works.
	e.input.KeyMap.Paste.SetEnabled(false)
	e.input.KeyMap.CopySelection.SetEnabled(false)
	e.input.SetWidth(e.style.Width)
	e.input.SetHeight(1)
	e.input.Focus()
	return e
}

func (e *editor) Init() tea.Cmd { return nil }

func (e *editor) View() tea.View {
	if e.gone {
		return tea.NewView("")
	}
	status := e.status
	if e.leaving {
		status = "finishing a send; Ctrl-C leaves at once"
	}
	rule := e.style.paint(dim, strings.Repeat("─", max(e.style.Width-1, 0)))
	// Printing above the view moves the cursor, and Bubble Tea puts it back only
	// for a view that differs, so each one differs invisibly from the last.
	rule += strings.Repeat(reset, e.updates%16)
	view := tea.NewView(rule + "\n" + e.input.View() + "\n" + e.style.footer(status))
	view.Cursor = e.input.Cursor()
	if view.Cursor != nil {
		view.Cursor.Y++
	}
	return view
}

func (e *editor) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	e.updates++
	switch msg := msg.(type) {
	case status:
		e.status = string(msg)
	case tea.WindowSizeMsg:
		e.style.Width = cmp.Or(msg.Width, e.style.Width)
		e.input.SetWidth(e.style.Width)
	case tea.PasteMsg:
		return e, e.insert(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(msg.Content))
	case tea.KeyPressMsg:
		return e, e.press(msg)
	case sent:
		return e, e.finish(msg.err)
	case leave:
		e.closed = true
		return e, e.quit()
	}
	return e, nil
}

func (e *editor) press(key tea.KeyPressMsg) tea.Cmd {
	row := e.input.LineInfo()
	switch key.String() {
	case "enter":
		return e.submit()
	case "ctrl+c":
		return e.quit()
	case "ctrl+z":
		return tea.Suspend
	case "ctrl+l":
		return tea.ClearScreen
	case "ctrl+d":
		if e.input.Value() == "" {
			return e.quit()
		}
	case "up", "ctrl+p":
		if e.input.Line() == 0 && row.RowOffset == 0 {
			return e.recall(e.back + 1)
		}
	case "down", "ctrl+n":
		if e.input.Line() == e.input.LineCount()-1 && row.RowOffset >= row.Height-1 {
			return e.recall(e.back - 1)
		}
	}
	return e.edit(key)
}

func (e *editor) edit(msg tea.Msg) (cmd tea.Cmd) {
	e.input, cmd = e.input.Update(msg)
	return cmd
}

// insert puts content at the cursor, in such a way that it is sent byte for byte.
func (e *editor) insert(content string) tea.Cmd {
	lines := strings.Count(strings.TrimRight(content, "\n"), "\n") + 1
	altered := strings.ContainsAny(content, "\t\uFFFD") || text.Harmless(content) != content
	if altered || lines > maxInputRows || len(content) > maxPasteBytes {
		token := fmt.Sprintf("[paste %d: %s]", len(e.pastes)/2+1, text.Count(lines, "line"))
		e.pastes = append(e.pastes, token, content)
		content = token
	}
	return e.edit(tea.PasteMsg{Content: content})
}

// value is the input with its pastes in place.
func (e *editor) value() string { return strings.NewReplacer(e.pastes...).Replace(e.input.Value()) }

func (e *editor) set(content string) tea.Cmd {
	e.input.Reset()
	e.pastes = nil
	return e.insert(content)
}

func (e *editor) recall(back int) tea.Cmd {
	if back < 0 || back > len(e.history) {
		return nil
	}
	if e.back == 0 {
		e.draft = e.value()
	}
	e.back = back
	if back == 0 {
		return e.set(e.draft)
	}
	return e.set(e.history[len(e.history)-back])
}

func (e *editor) submit() tea.Cmd {
	message := strings.Trim(e.value(), "\n")
	switch strings.TrimSpace(message) {
	case "":
		return nil
	case quitCommand:
		return tea.Batch(e.set(""), e.quit())
	}
	cmds := []tea.Cmd{e.set("")}
	e.history = slices.Compact(append(e.history, message))
	e.back = 0
	e.queue = append(e.queue, message)
	if len(e.queue) == 1 {
		cmds = append(cmds, e.send(message))
	}
	return tea.Batch(cmds...)
}

// finish ends the send of the first message in the queue. A failure puts it
// back in the input, with all that came after it, so that the order holds.
func (e *editor) finish(err error) tea.Cmd {
	if err != nil && e.closed {
		e.gone = true
		return tea.Sequence(e.warn("Not sent", err), tea.Quit)
	}
	if err != nil {
		unsent := strings.TrimSuffix(strings.Join(append(e.queue, e.value()), "\n"), "\n")
		e.queue = nil
		e.leaving = false
		return tea.Batch(e.set(unsent), e.warn("Not sent", err))
	}
	e.queue = e.queue[1:]
	if len(e.queue) > 0 {
		return e.send(e.queue[0])
	}
	if e.leaving {
		return e.quit()
	}
	return nil
}

// quit lets messages that are on their way arrive, unless it is asked twice.
func (e *editor) quit() tea.Cmd {
	if len(e.queue) > 0 && !e.leaving {
		e.leaving = true
		return nil
	}
	e.gone = true
	return tea.Quit
}

func (e *editor) warn(what string, err error) tea.Cmd {
	return tea.Println(e.style.paint(red, what+": "+text.Line(err.Error(), foldColumns)))
}
