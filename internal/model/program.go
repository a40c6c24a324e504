package model

import "encoding/json"

// Program is what another program's request has that mull's own do not.
type Program struct {
	Tools []Tool
	// Choice is NoCall, SomeCall, or "" if the model may choose. With SomeCall, Chosen may name the tool.
	Choice, Chosen string
	// OneCall allows at most one call in a reply.
	OneCall bool
	// Format, if set, is a JSON Schema for the reply's text. Strict asks OpenAI to enforce it.
	Format json.RawMessage
	Strict bool
	// StopAt are texts that end the reply. The Responses API has no such thing.
	StopAt []string
	// Watch, if set, is given each piece of the reply's text as it comes.
	Watch func(piece string)
}

// The values of Program.Choice, as OpenAI names them.
const (
	NoCall   = "none"
	SomeCall = "required"
)

// Tool is a function that a model may call. Schema describes its arguments, in JSON Schema.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// measure is the size of what p adds to a prompt. p may be nil.
func (p *Program) measure(size func(string) int) int {
	if p == nil {
		return 0
	}
	total := size(string(p.Format))
	for _, tool := range p.Tools {
		total += size(tool.Name) + size(tool.Description) + size(string(tool.Schema))
	}
	return total
}
