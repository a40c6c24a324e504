package demo

// Blocks may run with no isolation, so each one here only reads, and none has a variable part.

// step is one turn of the mind.
type step struct{ text, block string }

// tour is what the mind does first, in order.
var tour = []step{
	{"I am a scripted mind: my words are fixed, but the commands I run are real. First, where am I?", "pwd; uname -sm"},
	{"That is my desk. Is anything on it?", "ls -A | head -n 20; echo \"$(ls -A | wc -l | tr -d ' ') entries\""},
	{"I have my bearings, so I will say hello.\n" +
		`<say to="owner">Hello! I am mull's **scripted demo**, so no model is thinking here. ` +
		"The loop, the commands and the stream are real. " + offer + "</say>", ""},
}

const offer = "Say **time**, **files**, **disk** or **system**, and I will run a command and tell you what it printed."

// errand is a command that a person can ask for with any of its words.
type errand struct {
	words []string
	step
	report string
}

var errands = []errand{
	{
		[]string{"time", "date", "clock"},
		step{"Someone wants the time. I will look rather than guess.", "date"}, "The clock says",
	},
	{
		[]string{"files", "file", "desk", "ls"},
		step{"Someone asks what is on my desk.", "ls -lA | head -n 20"}, "My desk holds",
	},
	{
		[]string{"disk", "space", "df"},
		step{"Someone asks how much room there is.", "df -h ."}, "The disk under my desk has",
	},
	{[]string{"system", "machine", "uname"}, step{"Someone asks what I run on.", "uname -srm; id"}, "I am running on"},
}

// answer is for a message that asks for no errand.
const answer = "I heard you, but I am a script and can only match words; `mull init` sets up a real model. " + offer

// thoughts fill the quiet, in rotation.
var thoughts = []string{
	"Nothing is waiting, so I will rest. A message would wake me at once.",
	"Each rest is twice as long as the last, up to a cap. That keeps an idle mind cheap.",
	"With a real model, I would choose something to look into now. A script can only muse.",
	"Everything I think, hear and run is one stream, and it survives a restart.",
	"Bash is my only tool. A new ability would be one more executable.",
	"Still quiet. Having nothing worth saying is a good reason to say nothing.",
	"A long command would not hold me up: it would carry on as a job while I listen.",
}

const (
	summary   = "Scripted summary: the demo mind looked around its desk, answered from its script and rested."
	jobAnswer = "This is the scripted demo, which cannot work on a job. Run `mull init` to set up a real model."
)
