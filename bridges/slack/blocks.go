package slack

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	"github.com/mull-agent/mull/bridges/markup"
	"github.com/mull-agent/mull/internal/text"
)

// blocksBeside returns what blocks say that a message's text does not, in Slack's markup.
// For what a person typed, the text is a copy of the rich text.
func blocksBeside(words string, blocks []any, typed bool) string {
	var lines []string
	for _, b := range blocks {
		if typed && words != "" && blockOf(b).field("type") == "rich_text" {
			continue
		}
		if said := render(b); !strings.Contains(letters(words), letters(said)) || words == "" {
			lines = append(lines, said)
		}
	}
	return joined(lines...)
}

// letters is a text without its spaces and marks.
func letters(words string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("*_~`", r) {
			return -1
		}
		return r
	}, words)
}

// block is a block, or any element inside one.
type block map[string]any

func blockOf(node any) block {
	b, _ := node.(map[string]any)
	return b
}

func (b block) field(name string) string {
	value, _ := b[name].(string)
	return value
}

// renderAll renders each node of a list.
func renderAll(list any) (parts []string) {
	nodes, _ := list.([]any)
	for _, node := range nodes {
		parts = append(parts, render(node))
	}
	return parts
}

// render puts a node into Slack's markup.
func render(node any) string {
	switch n := node.(type) {
	case string:
		return n
	case []any:
		return joined(renderAll(n)...)
	case map[string]any:
		if words, ok := block(n).inline(); ok {
			return words
		}
		return block(n).layout()
	}
	return ""
}

// inline renders a piece of a line, and reports whether b is one.
func (b block) inline() (words string, ok bool) {
	switch b.field("type") {
	case "text", "raw_text":
		words = markup.Escape(b.field("text"))
		if style := blockOf(b["style"]); style["code"] == true {
			words = "`" + words + "`"
		}
		if style := blockOf(b["style"]); style["strike"] == true {
			words = "~" + words + "~"
		}
	case "raw_number":
		number, _ := b["value"].(float64)
		words = cmp.Or(b.field("text"), strconv.FormatFloat(number, 'f', -1, 64))
	case "link":
		words = "<" + b.field("url") + "|" + markup.Escape(b.field("text")) + ">"
	case "user":
		words = "<@" + b.field("user_id") + ">"
	case "channel":
		words = "<#" + b.field("channel_id") + ">"
	case "usergroup", "broadcast":
		words = "@" + b.field("range") + b.field("usergroup_id")
	case "emoji":
		words = ":" + b.field("name") + ":"
	case "date":
		words = b.field("fallback")
	case "plain_text", "mrkdwn":
		words = b.field("text")
	default:
		return "", false
	}
	return words, true
}

// layout renders a block that holds others.
func (b block) layout() string {
	kind := b.field("type")
	switch kind {
	case "divider":
		return ""
	case "rich_text_section":
		return strings.Join(renderAll(b["elements"]), "")
	case "rich_text_quote":
		return "&gt; " + strings.Join(renderAll(b["elements"]), "")
	case "rich_text_preformatted":
		return "```" + strings.Join(renderAll(b["elements"]), "") + "```"
	case "rich_text_list":
		return "- " + strings.Join(renderAll(b["elements"]), "\n- ")
	case "image":
		return picture(b.field("alt_text"), b.field("image_url"))
	case "button":
		return button(render(b["text"]), b.field("url"))
	}
	var lines []string
	for _, name := range []string{"title", "label", "text", "description", "fields", "elements", "accessory", "title_url"} {
		lines = append(lines, render(b[name]))
	}
	rows, _ := b["rows"].([]any)
	for _, row := range rows {
		lines = append(lines, "| "+strings.ReplaceAll(strings.Join(renderAll(row), " | "), "\n", " ")+" |")
	}
	if words := joined(lines...); words != "" || kind == "" || kind == "rich_text" {
		return words
	}
	return "[A part that mull cannot read: " + text.Line(kind, 40) + "]"
}

func picture(description, address string) string {
	return "[A picture, not fetched: " + strings.TrimSpace(description+" "+address) + "]"
}

func button(label, address string) string {
	return "[A button: " + strings.TrimSpace(label+" "+address) + "]"
}
