// Package control lets people control the budget and settle pending decisions:
// pausing, the cap, usage, approvals and answers, on the command line and in chat.
package control

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
)

// Part adds the chat commands, and today's spend to the prompt.
func Part(k *kernel.Kernel) kernel.Part {
	c := chat{k}
	return kernel.Part{
		Name: "control",
		Now:  []kernel.Section{c.spendLine},
		Chat: []inbox.Command{
			{
				Name: "pause", Help: "stop thinking and spending for now; messages are kept",
				Urgent: true, OwnerOnly: true, Sets: "paused", Run: c.pause,
			},
			{
				Name: "resume", Help: "carry on after a pause",
				Urgent: true, OwnerOnly: true, Sets: "paused", Run: c.resume,
			},
			{
				Name: "budget", Help: "see what I have spent today; the owner can set today's limit, as in `/budget 20`",
				Urgent: true, Sets: "cap", Run: c.budget,
			},
			{
				Name:   decision.ApproveCommand,
				Help:   "say yes when I ask for permission, as in `/approve 12` for request 12",
				Urgent: true, Run: c.approve,
			},
			{
				Name: decision.DenyCommand, Help: "say no, with a reason if you like, as in `/deny 12 too early`",
				Urgent: true, Run: c.deny,
			},
			{
				Name:   decision.AnswerCommand,
				Help:   "answer a question of mine: `/answer 12 2` picks option 2 of question 12",
				Urgent: true, Run: c.answer,
			},
			{Name: "help", Help: "see this list", Urgent: true, Run: c.help},
		},
	}
}

type chat struct{ k *kernel.Kernel }

func (c chat) help(_ context.Context, m inbox.Incoming, _ string) (string, error) {
	return c.k.Inbox.Help(m.From), nil
}

func (c chat) spendLine(context.Context, kernel.Situation) string {
	today := c.k.Budget.Today()
	return fmt.Sprintf("Spent today: $%.2f of $%.2f.", today.Spent, today.Cap)
}

type commands struct{ *cli.Call }

// Commands returns usage, budget, pause, resume, approvals, approve and deny.
func Commands(call *cli.Call) []*cobra.Command {
	c := commands{call}
	return []*cobra.Command{
		c.usageCommand(), c.budgetCommand(), c.pauseCommand(), c.resumeCommand(),
		c.approvalsCommand(), c.approveCommand(), c.denyCommand(),
	}
}
