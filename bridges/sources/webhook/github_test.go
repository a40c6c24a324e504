package webhook

import (
	"fmt"
	"testing"

	"github.com/mull-agent/mull/bridges/sources"
)

const pull = `"pull_request":{"number":7,"title":"Paint","body":"Wait, @lee.","html_url":"u","user":{"login":"sam"},"base":{"ref":"main"}`

func delivered(kind, fields string) sources.Item {
	body := `{"repository":{"full_name":"a/b"},"sender":{"login":"kim"},` + fields + `}`
	return fromGitHub(kind, "", []byte(body), []string{"lee"}).Items[0]
}

func TestADeliverySaysWhoDidWhatAndWhatFailed(t *testing.T) {
	for kind, c := range map[string][2]string{
		"pull_request_review": {
			`"action":"submitted","review":{"state":"approved","body":null,"html_url":"r"},` + pull + `}`,
			"a/b#7 pull request approved by kim: Paint||false",
		},
		"pull_request": {
			`"action":"closed",` + pull + `,"merged":true}`,
			"a/b#7 pull request merged into main by kim: Paint|The description, by sam:\nWait, @lee.|false",
		},
		"workflow_job": {
			`"workflow_job":{"name":"test","conclusion":"failure","head_branch":"x","steps":[{"name":"lint","conclusion":"failure"}]}`,
			"a/b workflow job failure on x: test|This step failed: lint|false",
		},
		"check_run": {
			`"check_run":{"name":"vet","conclusion":"timed_out","output":{"summary":"slow"}}`, "a/b check run timed_out: vet|slow|false",
		},
		"status": {`"state":"error","context":"ci","description":"no disk"`, "a/b status error: ci|no disk|false"},
		"deployment_status": {
			`"deployment":{"ref":"v2","environment":"live"},"deployment_status":{"state":"failure"}`,
			"a/b deployment status failure: v2 to live||false",
		},
		"dependabot_alert": {
			`"action":"created","alert":{"html_url":"u","security_advisory":{"summary":"Overflow","severity":"high"}}`,
			"a/b dependabot alert created: Overflow|Severity: high|false",
		},
	} {
		item := delivered(kind, c[0])
		if got := fmt.Sprint(item.Title, "|", item.Text, "|", item.ToMe); got != c[1] {
			t.Errorf("got %q, want %q", got, c[1])
		}
	}
}

func TestAMergeEndsTheRequestForReview(t *testing.T) {
	asked := delivered("pull_request", `"action":"review_requested","requested_reviewer":{"login":"lee"},`+pull+`}`)
	merged := delivered("pull_request", `"action":"closed",`+pull+`,"merged":true}`)
	if !asked.ToMe || asked.Done || !merged.Done || merged.ID != asked.ID || merged.Version == asked.Version {
		t.Errorf("%+v, then %+v", asked, merged)
	}
}
