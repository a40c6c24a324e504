package model

import (
	"context"
	"errors"

	"github.com/mull-agent/mull/internal/supervise"
)

// call is one request to one model. It is sent again, changed, for as long as a change may help.
type call struct {
	*route
	req  Request
	size outputSize
	// sized is set if the output limit is the Router's to choose, and not the owner's or the caller's.
	sized bool
	// blinded and unreasoned are set once the images, or the kept reasoning, have been left out after a refusal.
	blinded, unreasoned bool
}

// call sends req, and sends it again without whatever the provider turns out not to take.
func (r *route) call(ctx context.Context, client Client, req Request, meter Meter) (Reply, error) {
	if req.has(isImage) && !r.sees() {
		req = req.withoutImages()
	}
	if req.Native(r.model) {
		free := r.model.ContextTokens - r.model.MaxOutputTokens - req.Tokens()
		req = r.reasoning.attach(req, min(mostReasoningTokens, free/2))
	}
	c := call{route: r, req: req, size: r.sizeOutput(req)}
	c.sized = r.model.AutoOutput && (req.MaxOutput == 0 || req.Program != nil) // a program's limit is only a ceiling
	var cut *Error                                                             // the last attempt that reasoning used up
	for n := 0; ; n++ {
		c.req.MaxOutput = c.size.limit(c.req, ratesOf(r.model, req.LongCache()), Available(meter))
		reply, err := r.attempt(ctx, client, c.req, meter)
		if err == nil {
			c.learn(reply)
			reply.Reminded = c.req.has(hasReasoning)
		}
		failure, ok := errors.AsType[*Error](err)
		if !ok {
			return reply, err
		}
		if failure.Kind == Cut {
			r.explainCut(failure, c.req.MaxOutput)
		}
		if failure.Hopeless {
			cut = failure
		}
		if n < maxAdaptations && c.adapt(failure, reply.Usage) {
			continue
		}
		if cut != nil && (failure.Kind == Rejected || failure.Kind == Overflow) {
			return reply, cut // what was refused is only the attempt to mend that
		}
		return reply, failure
	}
}

// adapt changes the request in a way that may avoid a failure, and reports whether it could.
func (c *call) adapt(failure *Error, used Usage) bool {
	tried := c.req.MaxOutput
	refused := failure.Kind == Rejected || failure.Kind == Overflow
	switch {
	case failure.Adapted:
	case failure.Hopeless && c.sized && c.size.raise(tried):
	case failure.Hopeless && c.sized && c.canThinkLess(c.req):
		c.req.Effort = "low"
	case refused && c.req.has(hasReasoning):
		// A signature goes stale in many ways, and each provider has its own words for that.
		c.reasoning.clear()
		c.req, c.unreasoned = c.req.withoutReasoning(), true
	case failure.Kind == Rejected && c.req.has(isImage) && !namesLimit().MatchString(failure.Message):
		c.req, c.blinded = c.req.withoutImages(), true
	case c.sized && used == Usage{} && c.size.lower(tried, c.model.MaxOutputTokens, failure):
	default:
		return false
	}
	return true
}

// learn keeps, for later calls, what it took to get a reply.
func (c *call) learn(reply Reply) {
	c.learnOutput(c.size, c.req.MaxOutput)
	if c.blinded {
		c.mu.Lock()
		c.blind = span{c.router.clock.Now(), blindFor}
		c.mu.Unlock()
	}
	if c.unreasoned {
		c.reasoning.refused()
	} else if c.req.has(hasReasoning) {
		c.reasoning.accepted()
	}
	c.reasoning.keep(reply)
}

// attempt is one paid request. Its error is the Meter's, ctx's or an *Error.
func (r *route) attempt(ctx context.Context, client Client, req Request, meter Meter) (Reply, error) {
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	rates := ratesOf(r.model, req.LongCache())
	settle, err := meter.Reserve(ctx, r.model.Name, rates.worst(req.worstTokens(), req.OutputLimit(r.model)))
	if err != nil {
		return Reply{}, err
	}
	var reply Reply
	err = supervise.Catch(func() (err error) { // so that a reply which breaks its parser is one failed call
		reply, err = client.Complete(ctx, req)
		return err
	})
	if err == nil && reply.Usage == (Usage{}) {
		reply.Usage = Estimate(req, reply.Text)
	}
	bill := rates.bill(reply.Usage)
	bill.ShouldCache = !bill.Estimated && shouldCache(r.model, req, bill.Input)
	settle(bill)
	if err == nil {
		return reply, nil
	}
	if req.Watch != nil {
		req.Watch(r.model.Name, "")
	}
	failure := Error{Kind: Unavailable, Message: err.Error()}
	if known, ok := errors.AsType[*Error](err); ok {
		failure = *known
	}
	failure.Model = r.model.Name
	return Reply{Usage: reply.Usage}, &failure
}
