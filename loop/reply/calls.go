package reply

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

// Models that were trained on tools fall back on their own markup. Every
// dialect is some opening tags, a name, and arguments as JSON or as tags.
const (
	space    = `(?:\w+:|[|｜]DSML[|｜])?` // a tag's namespace
	wrappers = `<` + space +
		`(?:tool_calls?|function_calls?)>|<[|｜]tool[_▁]calls?[_▁](?:section_)?begin[|｜]>|\[TOOL_CALLS\]`
	named    = `<function=([\w.-]+)>|<` + space + `(?:invoke|function) name="([\w.-]+)">`
	divider  = `<[|｜]tool[_▁](?:sep|call_argument_begin)[|｜]>|(?:\[CALL_ID\]\w+)?\[ARGS\]`
	template = `<\|(?:end|return|call|im_end|eot_id|endoftext)\|>`
	endings  = `</` + space +
		`(?:tool_calls?|function_calls?|function|invoke|bash)>|<[|｜]tool[_▁]calls?[_▁](?:section_)?end[|｜]>|` + template
)

var (
	callStart = text.Pattern(`^(?:(?:` + wrappers + `)\s*)*(?:` + named + `)?\s*`)
	bareName  = text.Pattern(
		`^(?:function(?:` + divider + `))?([\w.-]+)(?::\d+)?\s*(?:` + divider + `)?\s*(?:` + "```json" + `\s*)?`)
	argument = text.Pattern(`^\s*(?:<parameter=(\w+)>|<(` + space +
		`)parameter name="(\w+)"[^>]*>|<arg_key>(\w+)</arg_key>\s*<arg_value>)`)
	callEnd   = text.Pattern(`^(?:\s*` + "```" + `)?(?:\s*(?:` + endings + `))+`)
	markup    = text.Pattern(`^(?:\s*(?:` + endings + `))*\s*$`)
	token     = text.Pattern(`^(?:` + template + `)`)
	channel   = text.Pattern(`^(?:<\|start\|>[^<\n]*)?<\|channel\|>(\w+)(?:[^<\n]|<\|constrain\|>)*<\|message\|>`)
	recipient = text.Pattern(`\bto=([\w.-]+)`)
)

// onlyMarkup reports whether text is blank or only closing markup, so that dropping it loses nothing.
func onlyMarkup(text string) bool { return strings.TrimSpace(text) == "" || markup().MatchString(text) }

// A call is a tool call in any dialect.
type call struct {
	name string
	// arguments keeps repeated keys, which put a command in doubt.
	arguments []pair
}

type pair struct {
	key   string
	value json.RawMessage
}

func nativeCall(c model.ToolCall) part {
	return call{c.Name, jsonPairs(json.RawMessage(c.Arguments))}.part()
}

// part is the call as a block, if its command is beyond doubt.
func (c call) part() part {
	name := strings.ToLower(c.name[strings.LastIndex(c.name, ".")+1:])
	shells := []string{
		"bash", "sh", "shell", "terminal", "exec", "execute_bash",
		"run_bash", "bash_tool", "local_shell", "shell_command",
		"run_shell", "run_shell_command", "run_command", "execute_command", "exec_command", "run_terminal_cmd",
	}
	if !slices.Contains(shells, name) {
		return failed("there is no tool called " +
			text.Line(cmp.Or(c.name, "that"), 40) + ", and bash is your only one")
	}
	var commands []string
	for _, a := range c.arguments {
		switch a.key {
		case "command", "cmd", "script", "code":
			commands = append(commands, commandOf(a.value))
		case "description", "explanation", "justification", "reason", "timeout", "timeout_ms":
		default:
			// A working folder or the like would change what the command means.
			if !slices.Contains([]string{`null`, `false`, `""`}, string(a.value)) {
				return failed("your tool call has " + text.Line(a.key, 40) + ", which a block does not")
			}
		}
	}
	if len(commands) != 1 || commands[0] == "" {
		return failed("your tool call does not hold one clear command")
	}
	return blockPart(commands[0])
}

// commandOf reads a string, or ["bash", "-lc", string]. Anything else is "".
func commandOf(value json.RawMessage) string {
	var command string
	if json.Unmarshal(value, &command) == nil {
		if !strings.HasPrefix(command, `["`) {
			return command
		}
		value = json.RawMessage(command)
	}
	var argv []string
	if json.Unmarshal(value, &argv) != nil || len(argv) != 3 {
		return ""
	}
	if !isShell(path.Base(argv[0])) || (argv[1] != "-c" && argv[1] != "-lc") {
		return ""
	}
	return argv[2]
}

// jsonPairs reads an object, or a string that holds one. Anything else is nil.
func jsonPairs(raw json.RawMessage) []pair {
	var inner string
	if json.Unmarshal(raw, &inner) == nil {
		raw = json.RawMessage(inner)
	}
	decoder := json.NewDecoder(strings.NewReader(string(raw)))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') || !json.Valid(raw) {
		return nil
	}
	var pairs []pair
	for decoder.More() {
		var p pair
		key, err := decoder.Token()
		if err != nil || decoder.Decode(&p.value) != nil {
			return nil
		}
		p.key, _ = key.(string)
		pairs = append(pairs, p)
	}
	return pairs
}

// jsonAt reads the JSON value at i, and returns its end, or 0.
func (s *scanner) jsonAt(i int) (json.RawMessage, int) {
	var raw json.RawMessage
	reader := strings.NewReader(s.text[i:])
	decoder := json.NewDecoder(reader)
	err := decoder.Decode(&raw)
	s.fuel -= len(s.text) - i - reader.Len()
	if err != nil {
		return nil, 0
	}
	return raw, i + int(decoder.InputOffset())
}

// textCall reads a tool call that is written into the text.
func (s *scanner) textCall(i int) (int, bool) {
	// Most brackets are not calls, and this is cheaper than the pattern.
	head := s.text[i:min(i+32, len(s.text))]
	if indexAny(head, []string{"tool", "TOOL", "function", "invoke"}) < 0 {
		return 0, false
	}
	m := s.match(callStart, i)
	if m[0] == "" {
		return 0, false
	}
	p, end := s.callBody(i+len(m[0]), m[1]+m[2])
	if end == 0 {
		if !s.startsLine(i) && strings.IndexAny(s.text[i+len(m[0]):], "{[<") != 0 {
			s.doubt(i)
			return 0, false // a mention, in the middle of a sentence
		}
		return s.keep(i, i+len(m[0]), failed("your tool call cannot be read")), true
	}
	if ending := s.match(callEnd, end); ending != nil {
		end += len(ending[0])
	}
	if !s.startsLine(i) && !s.endsLine(end) && !strings.HasPrefix(s.text[end:], "[TOOL") {
		return end, true // an example, in the middle of a sentence
	}
	return s.keep(i, end, p), true
}

// callBody reads what follows a call's opening tags, and returns its end, or 0.
func (s *scanner) callBody(i int, name string) (part, int) {
	if name == "" {
		m := s.match(bareName, i)
		if m == nil {
			return s.namedInJSON(i)
		}
		name = m[1]
		i += len(m[0])
	}
	if strings.HasPrefix(s.text[i:], "{") {
		raw, end := s.jsonAt(i)
		return call{name, jsonPairs(raw)}.part(), end
	}
	c := call{name: name}
	for m := s.match(argument, i); m != nil; m = s.match(argument, i) {
		namespace, key := m[2], m[1]+m[3]+m[4] // only one dialect's group has matched
		closer := "</" + namespace + "parameter>"
		if m[4] != "" {
			closer = "</arg_value>"
		}
		end := s.find(i+len(m[0]), closer)
		if end < 0 {
			return part{}, 0
		}
		value, err := json.Marshal(s.text[i+len(m[0]) : end])
		if err != nil {
			return part{}, 0
		}
		c.arguments = append(c.arguments, pair{key, value})
		i = end + len(closer)
	}
	// Without its closing tag, the last closer may have been part of the command.
	if s.match(callEnd, i) == nil && (c.arguments == nil || strings.TrimSpace(s.text[i:]) != "") {
		return part{}, 0
	}
	return c.part(), i
}

// namedInJSON reads {"name": …, "arguments": …}, or a list of them.
func (s *scanner) namedInJSON(i int) (part, int) {
	raw, end := s.jsonAt(i)
	var list []json.RawMessage
	if json.Unmarshal(raw, &list) == nil && len(list) > 0 {
		raw = list[0]
	}
	var wire struct {
		Name                         string
		Arguments, Parameters, Input json.RawMessage
	}
	if json.Unmarshal(raw, &wire) != nil {
		return part{}, 0
	}
	arguments := slices.Concat(jsonPairs(wire.Arguments), jsonPairs(wire.Parameters), jsonPairs(wire.Input))
	p := call{wire.Name, arguments}.part()
	if len(list) > 1 && p.block != "" {
		p.problem = dropped
	}
	return p, end
}

// harmony reads the channels of OpenAI's open models, and stray template tokens.
func (s *scanner) harmony(i int) (int, bool) {
	if !strings.HasPrefix(s.text[i:], "<|") {
		return 0, false
	}
	if m := s.match(token, i); m != nil {
		return s.cut(i, i+len(m[0])), true
	}
	m := s.match(channel, i)
	if m == nil {
		return 0, false
	}
	body := i + len(m[0])
	if to := recipient().FindStringSubmatch(m[0]); to != nil {
		raw, end := s.jsonAt(body)
		return s.keep(i, max(end, body), call{to[1], jsonPairs(raw)}.part()), true
	}
	if m[1] != "analysis" {
		return s.cut(i, body), true
	}
	end := s.find(body, "<|end|>")
	if end < 0 {
		s.thinking = true
		return s.cut(i, len(s.text)), true
	}
	s.reasoned = true
	return s.cut(i, end), true
}

var (
	// strangeMarkup has the look of a tool call, in a dialect that is not known.
	strangeMarkup = text.Pattern(`(?i)^[<\[][|｜]?[\w:|｜▁ -]{0,24}?` +
		`(?:(?:tool|function)s?[_▁ -]?(?:call|use|code|request)|python_tag|start_action|execute_(?:bash|command))` +
		`[^<>\]\n]{0,80}[>\]]`)
	// bareCall is a call with no markup around it, or in a fence that is meant for one.
	bareCall = text.Pattern("(?m)^```tool_(?:code|call)|" +
		`^\[?\{\s*"(?:name|tool|tool_name|function)"\s*:\s*"(?:bash|shell)"\s*,\s*"`)
)

// strangeCall notices a line that starts like a tool call. Taking it for a thought would
// leave the model waiting for an output that never comes.
func (s *scanner) strangeCall(i int) (int, bool) {
	if !s.startsLine(i) || s.match(strangeMarkup, i) == nil {
		return 0, false
	}
	s.keep(i, i, part{problem: UnreadableCall})
	return i + 1, true
}
