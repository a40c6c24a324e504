package demo

// Blocks may run with no isolation. So none has a part that comes from the prompt,
// and they write only to the desk and to the mind's tools.

// step is one turn of the mind.
type step struct {
	// note starts the turn. The script finds its place in the prompt by it, so no two are alike.
	note string
	// say goes to the owner. In it, theOutput stands for what the block of the step before printed.
	say string
	// task makes the say a promise, with this condition for being kept.
	task  string
	block string
	// rest has the mind rest once the block has succeeded.
	rest bool
}

const theOutput = "{output}"

// scene is a step of the tour, and what has to happen before it.
type scene struct {
	step
	// cue is what must have come into the prompt since the scene before.
	cue string
	// meanwhile is the first thing that the mind does if the cue has not come.
	meanwhile step
	// needsResult ends the tour here, unless the block of the scene before succeeded.
	needsResult bool
}

// tour is what the mind does when nobody has asked for anything, in order.
var tour = []scene{
	{step: step{
		note:  "I am a scripted mind: my words are fixed, but the commands I run are real. First, where am I?",
		block: "pwd; uname -sm",
	}},
	{step: step{
		note: "That is my desk. I will say hello.",
		say: "Hello! I am mull's **scripted demo**, so no model is thinking here. " +
			"The loop, the commands and the clock are real. " + offer,
	}},
	{
		cue: SampleName,
		// An idle wake is shown which files have changed. It is not shown one that came during an answer.
		meanwhile: step{note: "Nobody needs me, so I will look over my desk.", block: "ls -A | head -n 20"},
		step: step{
			note:  "invoices.csv has appeared on my desk. Nobody has asked about it, but I will have a look.",
			block: "head -n 20 invoices.csv",
		},
	},
	{needsResult: true, step: step{
		note: "One invoice seems to be there twice. I have no tool to check that, so I will write one.",
		block: `cat >"$MULL_MIND/tools/repeats" <<'EOF'
#!/usr/bin/env bash
# repeats FILE: print the lines that a file repeats.
sort "$1" | uniq -d
EOF
chmod +x "$MULL_MIND/tools/repeats"
repeats invoices.csv`,
	}},
	{needsResult: true, step: step{
		note: "The tool works, and it stays in my mind's folder. The owner should hear what it found.",
		say: "You did not ask, but invoices.csv has an invoice twice. I wrote a tool that finds it:" + theOutput +
			"Someone may still be writing the file. I will make you a clean copy in 20 seconds.",
		task:  "clean.csv has each invoice once",
		block: `mull schedule add --in 20s "Make the clean copy"`,
		rest:  true,
	}},
	{
		cue:         `from="schedule"`,
		meanwhile:   step{note: "My promise is an open task, and a schedule will wake me for it."},
		needsResult: true,
		step: step{
			note: "It is time. I will make the copy, and close the task only if my tool finds no repeat.",
			block: `set -e
{ head -n 1 invoices.csv; tail -n +2 invoices.csv | sort -u; } >clean.csv
task=$(mull task list | grep clean.csv | cut -d' ' -f1)
mull task close "$task" --check 'test -z "$(repeats clean.csv)"' >/dev/null
cat clean.csv`,
		},
	},
	{needsResult: true, step: step{
		note: "The check passed, so I can say that it is done.",
		say: "As promised, clean.csv is on my desk, with each invoice once:" + theOutput +
			"That was the tour: I noticed something, wrote a tool and kept a promise. " + offer,
	}},
}

// stumble ends the tour when one of its blocks has failed.
var stumble = step{
	note: "That did not work, and a script cannot try another way.",
	say:  "A command of my tour failed, so the tour ends here." + theOutput + offer,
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
		words:  []string{"time", "date", "clock"},
		step:   step{note: "Someone wants the time. I will look rather than guess.", block: "date"},
		report: "The clock says",
	},
	{
		words:  []string{"files", "file", "desk", "ls"},
		step:   step{note: "Someone asks what is on my desk.", block: "ls -lA | head -n 20"},
		report: "My desk holds",
	},
	{
		words:  []string{"disk", "space", "df"},
		step:   step{note: "Someone asks how much room there is.", block: "df -h ."},
		report: "The disk under my desk has",
	},
	{
		words:  []string{"system", "machine", "uname"},
		step:   step{note: "Someone asks what I run on.", block: "uname -srm; id"},
		report: "I am running on",
	},
}

// answer is for a message that asks for no errand.
const answer = "I heard you, but I am a script and can only match words; `mull init` sets up a real model. " + offer

// thoughts fill the quiet, in rotation.
var thoughts = []string{
	"Nothing is waiting, so I will rest. A message would wake me at once.",
	"Each rest is twice as long as the last, up to a cap. That keeps an idle mind cheap.",
	"With a real model, I would choose something to look into now. A script can only muse.",
	"Everything I think, hear and run is one stream, and it survives a restart.",
	"Bash is my only tool. A new ability is one more executable.",
	"Still quiet. Having nothing worth saying is a good reason to say nothing.",
	"A long command would not hold me up: it would carry on as a job while I listen.",
}

const (
	summary   = "Scripted summary: the demo mind looked around its desk, answered from its script and rested."
	jobAnswer = "This is the scripted demo, which cannot work on a job. Run `mull init` to set up a real model."
)
