package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/bridges/slack"
	"github.com/mull-agent/mull/bridges/telegram"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
)

// Telegram sets up [telegram].
func (g Guide) Telegram(ctx context.Context) error {
	c := *cmp.Or(g.Wizard.Config.Telegram, new(config.NewTelegram()))
	c.APIURL = cmp.Or(g.APIURL, c.APIURL)
	g.Wizard.Say("In Telegram, open https://t.me/BotFather, send /newbot, and answer its two questions. " +
		"It gives you a token.")
	var name string
	token, err := g.token(ctx, "The bot's token", c.TokenEnv, func(token string) error {
		me, err := telegram.New(c, token, g.HTTP).Me(ctx)
		if err != nil {
			return err
		}
		name = me.Username
		g.Wizard.Say("That is @%s.", name)
		if !me.CanReadAllGroupMessages {
			g.Wizard.Say("Its group privacy is on, so in a group it hears commands and replies, but not mentions. " +
				"To change that, send /setprivacy to BotFather, choose Disable, and add the bot to the group again.")
		}
		return nil
	})
	if err != nil {
		return err
	}
	var owner string
	if c.Owner != 0 {
		owner = strconv.FormatInt(c.Owner, 10)
	}
	owner, err = g.owner(ctx, telegram.New(c, token.value, g.HTTP), owner, "to https://t.me/"+name)
	if err != nil {
		return err
	}
	if c.Owner, err = strconv.ParseInt(owner, 10, 64); err != nil {
		return err
	}
	return g.finish(ctx, telegram.New(c, token.value, g.HTTP).Link(), c, token)
}

// Slack sets up [slack].
func (g Guide) Slack(ctx context.Context) error {
	c := *cmp.Or(g.Wizard.Config.Slack, new(config.NewSlack()))
	c.APIURL = cmp.Or(g.APIURL, c.APIURL)
	escaped := strings.ReplaceAll(url.QueryEscape(manifest(g.Wizard.Config.Name)), "+", "%20")
	g.Wizard.Say("1. Open this address, which holds a ready app manifest. "+
		"Pick your workspace, and create the app.\n\n%s\n",
		"https://api.slack.com/apps?new_app=1&manifest_json="+escaped)
	g.Wizard.Say("2. Under Install App, install it in the workspace, and copy the Bot User OAuth Token.")
	var me slack.Identity
	bot, err := g.token(ctx, "The bot token, xoxb-…", c.BotTokenEnv, func(token string) (err error) {
		if !strings.HasPrefix(token, "xoxb-") {
			return errors.New("a bot token starts with xoxb-")
		}
		me, err = slack.New(c, token, "", g.HTTP).Me(ctx)
		if err != nil {
			return err
		}
		return me.Lacks()
	})
	if err != nil {
		return err
	}
	g.Wizard.Say("That is @%s in %s.\n\n"+
		"3. Under Basic Information, App-Level Tokens, "+
		"generate a token with the scope connections:write.", me.User, me.Team)
	app, err := g.token(ctx, "The app-level token, xapp-…", c.AppTokenEnv, func(token string) error {
		if !strings.HasPrefix(token, "xapp-") {
			return errors.New("an app-level token starts with xapp-")
		}
		if err := slack.New(c, bot.value, token, g.HTTP).CheckAppToken(ctx); err != nil {
			return fmt.Errorf("it needs the scope connections:write, and Slack refused it: %w", problemIn(err))
		}
		return nil
	})
	if err != nil {
		return err
	}
	bridge := slack.New(c, bot.value, app.value, g.HTTP)
	c.Owner, err = g.owner(ctx, bridge, c.Owner, "in a direct message to @"+me.User)
	if err != nil {
		return err
	}
	return g.finish(ctx, slack.New(c, bot.value, app.value, g.HTTP).Link(), c, bot, app)
}

// manifest describes a Slack app with all that the bridge needs.
func manifest(name string) string {
	const longestName = 35
	runes := []rune(name)
	user := strings.Map(func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789._-", r) {
			return r
		}
		return -1
	}, strings.ToLower(name))
	return fmt.Sprintf(`{"display_information":{"name":%s},`+
		`"features":{"bot_user":{"display_name":%q,"always_online":true},`+
		`"app_home":{"messages_tab_enabled":true,"messages_tab_read_only_enabled":false}},`+
		`"oauth_config":{"scopes":{"bot":%s}},`+
		`"settings":{"socket_mode_enabled":true,"interactivity":{"is_enabled":true},`+
		`"event_subscriptions":{"bot_events":["app_mention","app_uninstalled","tokens_revoked",`+
		`"message.channels","message.groups","message.im","message.mpim"]}}}`,
		event.Pack(string(runes[:min(len(runes), longestName)])), cmp.Or(user, "mull"), event.Pack(slack.Scopes()))
}
