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
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
)

func checkWeb(ctx context.Context, k *kernel.Kernel, found Sink) {
	switch {
	case k.Config().Web == nil:
	case !k.Running():
		found(Finding{"web", Warning, "not checked, since only the daemon serves it", "run doctor while mull runs"})
	default:
		ctx, cancel := context.WithTimeout(ctx, callTime)
		defer cancel()
		found.verdict("web", visit(ctx, k), "check [web] in config.toml, and that nothing else answers at that address", "a browser can pair, and gets the app with its content")
	}
}

// visit pairs as a browser would, reads pages, and revokes itself.
func visit(ctx context.Context, k *kernel.Kernel) (err error) {
	base, err := k.WebURL(ctx)
	if err != nil {
		return err
	}
	code, unoffered := k.Devices.Offer(event.Owner)
	jar, noJar := cookiejar.New(nil)
	address, err := url.Parse(base)
	if err = errors.Join(err, unoffered, noJar); err != nil {
		return err
	}
	client := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
	defer func() {
		for _, cookie := range jar.Cookies(address) {
			if device, ok := k.Devices.Identify(web.Browser, cookie.Value); ok {
				err = errors.Join(err, k.Devices.Revoke(device.ID))
			}
		}
	}()
	for _, page := range []struct{ method, path, form, want string }{
		{http.MethodPost, "/pair", "code=" + url.QueryEscape(code), fmt.Sprintf("$%.2f", k.Budget.Today().Cap)}, // which leads to Today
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
