package controller

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

// slackNames is how many members a list in a Slack message names.
const slackNames = 100

// notification is the summary of a run, in its plain JSON form. Unlike the status, it names every new member.
type notification struct {
	Namespace string   `json:"namespace"`
	Sweep     string   `json:"sweep"`
	Policy    string   `json:"policy"`
	State     v1.State `json:"state"`
	Message   string   `json:"message"`
	Run       *v1.Run  `json:"run"`
	v1.Tally
	// Notices has every member under notice.
	Notices []noticedMember `json:"notices,omitempty"`
}

func newNotification(sweep *v1.Sweep, state sweepState, res *runResult) *notification {
	n := &notification{
		Namespace: sweep.Namespace, Sweep: sweep.Name, Policy: sweep.Status.Policy,
		State: state.state, Message: state.message, Run: sweep.Status.LastRun, Tally: sweep.Status.Tally,
	}
	n.NewClusters, n.Notices = res.newMembers, res.underNotice
	return n
}

// slackMessage has mrkdwn off, so that text from a cluster stays text.
type slackMessage struct {
	Text   string `json:"text"`
	Mrkdwn bool   `json:"mrkdwn"`
}

func (n *notification) encode(format v1.NotifyFormat) ([]byte, error) {
	if format != v1.NotifySlack {
		return json.Marshal(n)
	}
	lines := []string{fmt.Sprintf("%s: Sweep %s/%s (%s)", n.State, n.Namespace, n.Sweep, n.Policy), n.Message}
	for _, member := range n.UnfinishedClusters {
		lines = append(lines, fmt.Sprintf("• %s is %s: %s", member.Name, member.Outcome, member.Message))
	}
	if more := int(n.Unfinished) - len(n.UnfinishedClusters); more > 0 {
		lines = append(lines, fmt.Sprintf("• and %d more", more))
	}
	if len(n.NewClusters) > 0 {
		lines = append(lines, "New since the last run: "+listNames(n.NewClusters, slackNames))
	}
	if len(n.Notices) > 0 {
		var notices []string
		for _, member := range n.Notices {
			notices = append(notices, fmt.Sprintf("%s (%s)", member.Name, member.Until.Format(time.RFC3339)))
		}
		lines = append(lines, "Only planned, until their notice ends: "+listNames(notices, slackNames))
	}
	// Slack reads <…> as a link or a mention.
	text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(strings.Join(lines, "\n"))
	return json.Marshal(slackMessage{Text: text})
}
