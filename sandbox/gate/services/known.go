package services

import (
	"net/url"
	"strings"
)

// knownReads returns the paths, below the address of a well-known service, to which its tools POST only to read.
func knownReads(address string) (reads []string) {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	host := strings.ToLower(u.Hostname())
	if strings.HasSuffix(host, ".atlassian.net") {
		host = "atlassian.net"
	}
	npm := []string{"/-/npm/v1/security/advisories/bulk", "/-/npm/v1/security/audits", "/-/npm/v1/security/audits/quick"}
	known := map[string][]string{
		"registry.npmjs.org":   npm,
		"registry.yarnpkg.com": npm,
		"api.github.com":       {"/graphql", "/markdown"},
		"gitlab.com":           {"/api/graphql", "/api/v4/markdown"},
		"api.linear.app":       {"/graphql"},
		"api.notion.com":       {"/v1/search", "/v1/databases/*/query", "/v1/data_sources/*/query"},
		"api.osv.dev":          {"/v1/query", "/v1/querybatch"},
		"atlassian.net":        {"/rest/api/*/search", "/rest/api/*/search/jql"},
		"www.googleapis.com":   {"/calendar/v3/freeBusy"},
	}
	for _, whole := range known[host] {
		if below, ok := strings.CutPrefix(whole+"/", strings.TrimRight(u.Path, "/")+"/"); ok {
			reads = append(reads, "/"+strings.TrimSuffix(below, "/"))
		}
	}
	return reads
}
