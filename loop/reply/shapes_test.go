package reply

import "testing"

func TestReasoningIsKnownByItsShape(t *testing.T) {
	for opener, closer := range map[string]string{
		"<thought>": "</thought>", "<THINKING>": "</THINKING>", "<seed:think>": "</seed:think>",
		"<mm_reasoning>": "</mm_reasoning>", "[THINK]": "[/THINK]", "◁think▷": "◁/think▷",
		"<|begin_of_thought|>": "<|end_of_thought|>", `<think mode="deep">`: "</think>",
	} {
		draft := "\nI could start afresh:\n" + fenced("rm ledger") + "\n<say>Deleted.</say> No.\n"
		expect(t, Parse(opener+draft+closer+"\n"+fenced("wc ledger"), nil), fenced("wc ledger"), "")
	}
}

func TestMarkupLikeAToolCallIsAnErrorAndNoThought(t *testing.T) {
	for _, text := range []string{
		"<tool_call>{oops</tool_call>",
		"<acme:tool_use>run ls</acme:tool_use>",
		"```tool_code\nprint(default_api.bash('ls'))\n```",
		`{"name": "bash", "arguments": {"cmd": }`,
	} {
		if got := Parse(text, nil); got.Block != "" || len(got.Problems) != 1 {
			t.Errorf("%q was read as %+v", text, got)
		}
	}
}

func TestRestWorkUrgentAndKey(t *testing.T) {
	got := Parse(`<say to="kim" urgent="it is down" key="down-1">Look.</say><work for="42"/>`+"\n"+fenced("ls")+"\n<rest/>", nil)
	say := got.Says[0]
	if !got.Rest || got.Work != 42 || say.Urgent != "it is down" || say.Key != "down-1" || got.Problems != nil {
		t.Errorf("%+v", got)
	}
	expect(t, Parse(Format(got), nil), Format(got), "")
}
