package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/event"
)

func checkWeb(ctx context.Context, h *app.Home, found Sink) {
	switch {
	case h.Config().Web == nil:
	case !h.Running():
		found(Finding{"web", Warning, "not checked, since only the daemon serves it", "run doctor while mull runs"})
	default:
		ctx, cancel := context.WithTimeout(ctx, callTime)
		defer cancel()
		found.verdict("web", visit(ctx, h), "check [web] in config.toml, and that nothing else answers at that address",
			"a browser can pair, and gets the app with its content")
	}
}

// visit pairs as a browser would, reads pages, and revokes itself.
func visit(ctx context.Context, h *app.Home) (err error) {
	base, err := h.Web.URL(ctx)
	if err != nil {
		return err
	}
	code, err := h.Web.Devices.Offer(event.Owner)
	if err != nil {
		return err
	}
	jar, err := cookiejar.New(nil)
	if err != nil {
		return err
	}
	address, err := url.Parse(base)
	if err != nil {
		return err
	}
	client := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
	defer func() {
		for _, cookie := range jar.Cookies(address) {
			if device, ok := h.Web.Devices.Identify(web.Browser, cookie.Value); ok {
				err = errors.Join(err, h.Web.Devices.Revoke(device.ID))
			}
		}
	}()
	for _, page := range []struct{ method, path, form, want string }{
		// Pairing leads to Today, which shows the cap.
		{http.MethodPost, "/pair", "code=" + url.QueryEscape(code), fmt.Sprintf("$%.2f", h.Budget.Today().Cap)},
		{http.MethodGet, "/chat", "", "<textarea"},
		{http.MethodGet, "/static/app.css", "", "body"},
	} {
		req, err := http.NewRequestWithContext(ctx, page.method, base+page.path, strings.NewReader(page.form))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		req.Header.Set("Origin", base)
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		body, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
		if err = errors.Join(err, resp.Body.Close()); err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK || !strings.Contains(string(body), page.want) {
			return fmt.Errorf("%s answers %s, without %q", resp.Request.URL.Path, resp.Status, page.want)
		}
	}
	return nil
}
