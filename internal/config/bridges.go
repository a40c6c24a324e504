package config

import (
	"slices"
	"strings"
)

// Telegram is [telegram].
type Telegram struct {
	TokenEnv string   `toml:"token_env"`
	Owner    int64    `toml:"owner"`
	APIURL   string   `toml:"api_url"`
	Mute     []string `toml:"mute"`
}

func (c *Telegram) defaults() {
	c.TokenEnv = "TELEGRAM_BOT_TOKEN"
	c.APIURL = "https://api.telegram.org"
}

func (c *Telegram) check(t table) error {
	return t.require(c.Owner > 0, "owner", "the owner's user id is needed",
		"run `mull connect telegram`, which finds it")
}

// Slack is [slack].
type Slack struct {
	BotTokenEnv string   `toml:"bot_token_env"`
	AppTokenEnv string   `toml:"app_token_env"`
	Owner       string   `toml:"owner"`
	APIURL      string   `toml:"api_url"`
	Mute        []string `toml:"mute"`
}

func (c *Slack) defaults() {
	c.BotTokenEnv = "SLACK_BOT_TOKEN"
	c.AppTokenEnv = "SLACK_APP_TOKEN"
	c.APIURL = "https://slack.com/api/"
}

func (c *Slack) check(t table) error {
	isID := len(c.Owner) > 1 && strings.Contains("UW", c.Owner[:1]) && c.Owner == strings.ToUpper(c.Owner)
	return t.require(isID, "owner", "the owner's member id is needed, such as U01AB2CD3",
		"run `mull connect slack`, which finds it")
}

// Bridge is one [[bridge]]: a program of the owner's that links another chat.
type Bridge struct {
	Name    string   `toml:"name"`
	Command []string `toml:"command"`
	Owner   string   `toml:"owner"`
	// KeyEnv names a secret that the program is given under the same name.
	KeyEnv  string   `toml:"key_env"`
	MaxText int      `toml:"max_text"`
	Mute    []string `toml:"mute"`
}

func (c *Bridge) defaults() {
	c.Name = "chat"
	c.MaxText = 2000
}

func (c *Bridge) check(t table) error {
	plain := c.Name != "" && len(c.Name) <= 32 && madeOf(c.Name, alphanumerics+"-")
	builtIn := slices.Contains([]string{"terminal", "web", "slack", "telegram", "talk"}, c.Name)
	return firstError(
		t.require(plain, "name", "not a usable name",
			`write up to 32 small letters, digits and dashes, such as "discord"`),
		t.require(!builtIn, "name", "this name is mull's own", "pick another"),
		t.require(len(c.Command) > 0 && c.Command[0] != "", "command", "there is no program",
			`write it with its arguments, as ["/home/sam/bin/discord"]`),
		t.require(c.MaxText >= 200, "max_text", "too short for a reply", "write 200 or more"),
	)
}

// NewTelegram returns [telegram] with its defaults.
func NewTelegram() (c Telegram) {
	c.defaults()
	return c
}

// NewSlack returns [slack] with its defaults.
func NewSlack() (c Slack) {
	c.defaults()
	return c
}
