package transport

import (
	"cmp"
	"context"
	"errors"
	"net/url"

	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/reasoning"
)

// judge returns the failure of a call whose stream ended with err, or nil if its reply is whole.
func (c *Call) judge(err error) *model.Error {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return failure
	}
	switch {
	case c.stopped:
	case c.size > MaxText:
		return c.endpoint.Errorf(model.Cut, "the reply is over %d MiB", MaxText>>20)
	case c.finished == "":
		return c.broken(err)
	default:
		// Once the provider has finished, a broken stream loses only the usage.
		if failure := c.unfinished(); failure != nil {
			return failure
		}
	}
	if c.blank() {
		return c.endpoint.Errorf(model.Empty, "the reply was empty, or held only reasoning")
	}
	return nil
}

// blank reports whether the model has written nothing but reasoning.
func (c *Call) blank() bool { return len(c.calls) == 0 && reasoning.Only(c.text.String()) }

// unfinished returns the failure that the finish reason stands for, if any.
func (c *Call) unfinished() *model.Error {
	e := c.endpoint
	switch c.finished {
	case "stop", "end_turn", "stop_sequence", "eos", "eos_token", "tool_calls", "tool_use", "function_call":
		return nil
	case "length", "max_tokens", "max_output_tokens", "model_length":
		cut := e.Errorf(model.Cut, "the reply was cut off at %d tokens", c.request.OutputLimit(e.Model))
		if cut.Hopeless = c.blank(); cut.Hopeless {
			cut.Message += ", all of them reasoning"
		}
		return cut
	case "model_context_window_exceeded":
		return e.Errorf(model.Overflow, "the reply ran out of window; lower context_tokens")
	}
	switch {
	case containsAny(c.finished, "malformed_function_call", "unexpected_tool_call"):
		return e.nativeCall(c.finished)
	case containsAny(c.finished, "content_filter", "refusal", "sensitive", "safety", "recitation",
		"prohibited_content", "blocklist", "spii", "guardrail"):
		return e.Errorf(model.Declined, "the provider declined to answer (%s)", cmp.Or(c.category, c.finished))
	}
	return e.Errorf(model.Unavailable, "the provider ended the reply early (%s)", c.finished)
}

func (c *Call) broken(err error) *model.Error {
	if cause := context.Cause(c.ctx); cause != nil {
		err = cause
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	switch {
	case err == nil:
		return c.endpoint.Errorf(model.Unavailable, "the stream ended before the reply was finished")
	case !c.sent.Load():
		return c.endpoint.Errorf(model.Unavailable,
			"cannot reach the provider (%v); check the network and base_url", err)
	}
	return c.endpoint.Errorf(model.Unavailable, "the reply broke off: %v", err)
}
