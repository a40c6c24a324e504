// Package openai streams replies from any OpenAI-compatible server, by Chat
// Completions or by the Responses API.
//
// A server and model that mull does not know get string content and standard fields
// only. A reply counts as whole only once the server has said that it has ended.
package openai

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

type client struct {
	transport.Endpoint
	provider string
}

// New returns a client for m. key may be empty.
func New(m config.Model, key string) model.Client {
	return &client{Endpoint: transport.NewEndpoint(m, key), provider: model.PresetOf(m).Name}
}

func (c *client) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	ctx, call := c.Start(ctx, req)
	if req.Audio != nil {
		return call.End(c.transcribe(ctx, call, req.Audio))
	}
	ask := c.chat
	if c.Model.API == config.ResponsesAPI {
		ask = c.respond
	}
	reply, err := call.End(ask(ctx, call, req))
	if err == nil && c.dropped(req, reply.Usage) {
		return model.Reply{Usage: reply.Usage}, c.Errorf(model.Overflow,
			"Ollama read only %d of about %d tokens; raise OLLAMA_CONTEXT_LENGTH, and set context_tokens to match",
			reply.Usage.Input, req.Tokens())
	}
	return reply, err
}

// dropped reports whether Ollama cut the prompt to fit its window, which it does silently.
func (c *client) dropped(req model.Request, u model.Usage) bool {
	const bytesPerToken = 8 // twice what ordinary text has
	return c.provider == "ollama" && !u.Estimated && req.Bytes() > 8000 && u.Input*bytesPerToken < req.Bytes()
}

// library is go-openai, with its requests sent through via.
func (c *client) library(via goopenai.HTTPDoer) *goopenai.Client {
	settings := goopenai.DefaultConfig(c.Key)
	settings.BaseURL = c.Model.BaseURL
	settings.HTTPClient = via
	return goopenai.NewClientWithConfig(settings)
}

func (c *client) transcribe(ctx context.Context, call *transport.Call, audio *model.Audio) error {
	heard, err := c.library(call).CreateTranscription(ctx, goopenai.AudioRequest{
		Model: c.Model.Name, FilePath: audio.Name, Reader: bytes.NewReader(audio.Data),
		Format: goopenai.AudioResponseFormatJSON,
	})
	if err == nil {
		call.Write(heard.Text)
		call.Finish("stop")
	}
	return err
}

func (c *client) chat(ctx context.Context, call *transport.Call, req model.Request) error {
	via := c.exchange(call, req, c.body(call, req))
	stream, err := c.library(via).CreateChatCompletionStream(ctx, goopenai.ChatCompletionRequest{})
	if err != nil {
		return err
	}
	reply := completion{call: call}
	err = read(call, stream.RecvRaw, reply.feed)
	if err == nil && (via.frames.done || reply.whole) {
		call.Done()
	}
	reply.keepReasoning()
	return err
}

// read passes on each frame of a stream, for as long as the call wants them. call.End closes the response.
func read(call *transport.Call, next func() ([]byte, error), feed func(frame []byte) error) error {
	for call.Wanted() {
		frame, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if bytes.HasPrefix(frame, []byte("[")) { // Gemini wraps its errors in a list
			return call.Fault(frame)
		}
		err = feed(frame)
		if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
			return errors.New("the server sent something other than a model's reply")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// exchange stands between go-openai and the network. It supplies the request
// body, since the library cannot express every field, and tidies the response
// into frames that the library reads correctly.
type exchange struct {
	call *transport.Call
	body any
	// conversation is xAI's routing key, which is a header.
	conversation string
	// frames is the response, once it has begun.
	frames *frames
}

func (c *client) exchange(call *transport.Call, req model.Request, body any) *exchange {
	e := &exchange{call: call, body: body}
	if c.provider == "xai" {
		e.conversation = req.Session
	}
	return e
}

func (e *exchange) Do(req *http.Request) (*http.Response, error) {
	if err := transport.SetBody(req, e.body); err != nil {
		return nil, err
	}
	if e.conversation != "" {
		req.Header.Set("X-Grok-Conv-Id", e.conversation)
	}
	resp, err := e.call.Do(req)
	if err != nil {
		return nil, err
	}
	e.frames = newFrames(resp.Body)
	resp.Body = io.NopCloser(e.frames)
	return resp, nil
}
