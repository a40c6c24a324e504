package telegram

import (
	"context"
	"strconv"
	"strings"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/mull-agent/mull/internal/text"
)

// setMenu gives Telegram the list of commands, and the owner's chat a list with theirs too.
func (r reader) setMenu(ctx context.Context) {
	var everyone, owner []models.BotCommand
	for _, c := range r.host.Commands() {
		entry := models.BotCommand{Command: c.Name, Description: text.Line(strings.ReplaceAll(c.Help, "`", ""), 250)}
		owner = append(owner, entry)
		if !c.OwnerOnly {
			everyone = append(everyone, entry)
		}
	}
	if len(owner) == 0 {
		return
	}
	attempt, cancel := context.WithTimeout(ctx, leeway)
	defer cancel()
	_, err := r.api.SetMyCommands(attempt, &bot.SetMyCommandsParams{Commands: everyone})
	if err == nil {
		scope := &models.BotCommandScopeChat{ChatID: r.config.Owner}
		_, err = r.api.SetMyCommands(attempt, &bot.SetMyCommandsParams{Commands: owner, Scope: scope})
	}
	if err != nil && ctx.Err() == nil {
		r.host.Log("the menu of commands could not be set: " + r.explain(err).Error())
	}
}

// CanSee implements bridges.Membership.
func (b *Bridge) CanSee(ctx context.Context, account, channel string) (bool, error) {
	if b.unusable != nil || account == "" {
		return false, b.unusable
	}
	user, err := strconv.ParseInt(account, 10, 64)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, leeway)
	defer cancel()
	member, err := b.api.GetChatMember(ctx, &bot.GetChatMemberParams{ChatID: channel, UserID: user})
	if err != nil {
		return false, b.explain(err)
	}
	if member.Restricted != nil {
		return member.Restricted.IsMember, nil
	}
	return member.Owner != nil || member.Administrator != nil || member.Member != nil, nil
}
