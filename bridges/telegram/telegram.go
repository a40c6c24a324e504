// Package telegram is the bridge to a Telegram bot, by long polling.
//
// An update is confirmed only once it is stored. Telegram cannot say whether a
// send arrived, so one in doubt is repeated. The token appears in no error.
package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// Telegram holds a poll for pollWait. One that takes leeway longer is taken for dead.
	pollWait = 50 * time.Second
	leeway   = 15 * time.Second

	maxResponse = 16 << 20
	// A poll brings at most maxUpdates, and is repeated after lookAgain while one of them is still being heard.
	maxUpdates = 100
	lookAgain  = time.Second
)

// Bridge is one bot.
type Bridge struct {
	config config.Telegram
	token  string
	http   *http.Client
	// api is nil without a token, and unusable then says why. Once Me has succeeded, api is set.
	api      *bot.Bot
	unusable error
}

// New returns the bridge for a [telegram] table. It does not touch the network.
func New(c config.Telegram, token string, client *http.Client) *Bridge {
	c.APIURL = strings.TrimRight(c.APIURL, "/")
	api, err := bot.New(token, bot.WithSkipGetMe(), bot.WithServerURL(c.APIURL), bot.WithHTTPClient(pollWait, client),
		bot.WithUpdatesChannelCap(0))
	if token == "" {
		err = fmt.Errorf("%s is not set; add it to secrets.env, or run `mull connect telegram`", c.TokenEnv)
	}
	return &Bridge{config: c, token: token, http: client, api: api, unusable: err}
}

// Link describes the bridge to the hub.
func (b *Bridge) Link() bridges.Link {
	return bridges.Link{
		Name: "telegram", Owner: strconv.FormatInt(b.config.Owner, 10), Mute: b.config.Mute,
		NeverFirst: true, Settings: fmt.Sprint(b.config, b.token), Bridge: b,
	}
}

// explain removes the token from an error, since every address of the API holds it, and marks whether to retry.
func (b *Bridge) explain(err error) error {
	if err == nil {
		return nil
	}
	if transport, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("no answer from Telegram: %w", transport.Err)
	}
	words := err.Error()
	if b.token != "" {
		words = strings.ReplaceAll(words, b.token, "[token]")
	}
	safe := errors.New(text.Line(words, 300))
	if limit, ok := errors.AsType[*bot.TooManyRequestsError](err); ok {
		return retry.Limited(safe, time.Duration(limit.RetryAfter)*time.Second)
	}
	if errors.Is(err, bot.ErrorBadRequest) || errors.Is(err, bot.ErrorForbidden) {
		return retry.Final(safe)
	}
	return safe
}

// explainRun is explain for the calls that a run depends on.
func (b *Bridge) explainRun(err error) error {
	switch {
	case errors.Is(err, bot.ErrorUnauthorized), errors.Is(err, bot.ErrorNotFound):
		return retry.Final(bridges.BadTokenError{
			Service: "telegram",
			Problem: errors.New("the token is wrong or was revoked; get a new one from @BotFather"),
		})
	case errors.Is(err, bot.ErrorConflict) && strings.Contains(err.Error(), "webhook"):
		return retry.Final(errors.New("this bot has a webhook, so it cannot be polled; " +
			"remove that with deleteWebhook, or give mull a bot of its own"))
	case errors.Is(err, bot.ErrorConflict):
		return retry.Final(errors.New("another program is polling this bot and taking its messages; " +
			"stop that one, or give each its own bot"))
	}
	return b.explain(err)
}

// Me checks the token, and returns the bot's account.
func (b *Bridge) Me(ctx context.Context) (*models.User, error) {
	if b.unusable != nil {
		return nil, retry.Final(b.unusable)
	}
	ctx, cancel := context.WithTimeout(ctx, leeway)
	defer cancel()
	me, err := b.api.GetMe(ctx)
	return me, b.explainRun(err)
}

// Check implements bridges.Checker.
func (b *Bridge) Check(ctx context.Context) error {
	_, err := b.Me(ctx)
	if err != nil && !retry.IsFinal(err) {
		return fmt.Errorf("%w; check the network and api_url, and try again", err)
	}
	return err
}

// Run implements bridges.Bridge.
func (b *Bridge) Run(ctx context.Context, host bridges.Host) error {
	me, err := b.Me(ctx)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	queue := bridges.NewQueue(ctx, end, host, 2*maxUpdates)
	r := reader{Bridge: b, host: host, me: me, queue: queue, albums: new(albums)}
	var menu sync.WaitGroup
	menu.Go(func() { r.setMenu(ctx) })
	err = r.read(ctx)
	menu.Wait()
	r.queue.Wait() // otherwise, while polls keep failing, a long download would be cancelled each time
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// held is an update that is not yet confirmed, and so comes again with every poll.
type held struct {
	id    int64
	heard <-chan struct{}
}

func (r reader) read(ctx context.Context) error {
	var window []held
	var offset int64
	// The first poll returns at once, to show that polling works.
	for wait := time.Duration(0); ; wait = pollWait {
		updates, err := r.poll(ctx, offset, wait)
		if err != nil {
			return r.explainRun(err)
		}
		r.host.Connected()
		for _, raw := range updates {
			var head struct {
				ID int64 `json:"update_id"`
			}
			if json.Unmarshal(raw, &head) != nil {
				return errors.New("an update has no id; check api_url")
			}
			if !slices.ContainsFunc(window, func(h held) bool { return h.id == head.ID }) {
				window = append(window, held{head.ID, r.update(ctx, raw)})
			}
		}
		// An offset is sent only once: after an idle week the ids start again, perhaps below it.
		offset = 0
		moment, cancel := context.WithTimeout(ctx, lookAgain)
		for len(window) > 0 && bridges.Heard(moment, window[0].heard) {
			offset = window[0].id + 1
			window = window[1:]
		}
		cancel()
	}
}

// poll is our own, because the library's confirms an update before it has been handled.
func (b *Bridge) poll(ctx context.Context, offset int64, wait time.Duration) ([]json.RawMessage, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, wait+leeway, errors.New("a poll never returned"))
	defer cancel()
	query := url.Values{
		"offset": {strconv.FormatInt(offset, 10)}, "timeout": {strconv.Itoa(int(wait.Seconds()))},
		"allowed_updates": {`["message","edited_message","callback_query"]`},
	}
	resp, err := b.get(ctx, "/bot"+b.token+"/getUpdates?"+query.Encode())
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var answer struct {
		OK          bool
		Result      []json.RawMessage
		Description string
		Parameters  struct {
			RetryAfter int `json:"retry_after"`
		}
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, maxResponse)).Decode(&answer)
	switch resp.StatusCode {
	case http.StatusUnauthorized, http.StatusNotFound:
		return nil, bot.ErrorUnauthorized
	case http.StatusConflict:
		return nil, fmt.Errorf("%w: %s", bot.ErrorConflict, answer.Description)
	case http.StatusTooManyRequests:
		return nil, &bot.TooManyRequestsError{Message: answer.Description, RetryAfter: answer.Parameters.RetryAfter}
	}
	if err == nil && !answer.OK {
		err = errors.New(answer.Description)
	}
	if err != nil {
		return nil, fmt.Errorf("a poll failed (%s): %w", resp.Status, err)
	}
	return answer.Result, nil
}

func (b *Bridge) get(ctx context.Context, path string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, b.config.APIURL+path, nil)
	if err != nil {
		return nil, err
	}
	return b.http.Do(req)
}

func (b *Bridge) download(ctx context.Context, fileID string, to io.Writer) error {
	file, err := b.api.GetFile(ctx, &bot.GetFileParams{FileID: fileID})
	if err != nil {
		return err
	}
	resp, err := b.get(ctx, "/file/bot"+b.token+"/"+file.FilePath)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the download failed (%s)", resp.Status)
	}
	_, err = io.Copy(to, resp.Body)
	return err
}
