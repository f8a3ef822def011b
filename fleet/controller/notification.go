package controller

import (
	"encoding/json"
	"fmt"
	"strings"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

// notification is the plain JSON form of a run's summary.
type notification struct {
	Namespace string   `json:"namespace"`
	Sweep     string   `json:"sweep"`
	Policy    string   `json:"policy"`
	State     v1.State `json:"state"`
	Message   string   `json:"message"`
	Run       *v1.Run  `json:"run"`
	v1.Tally
}

// slackMessage has mrkdwn off, so that text from a cluster stays text.
type slackMessage struct {
	Text   string `json:"text"`
	Mrkdwn bool   `json:"mrkdwn"`
}

func notificationBody(sweep *v1.Sweep, v verdict) ([]byte, error) {
	status := &sweep.Status
	if sweep.Spec.Notify.Format != v1.NotifySlack {
		return json.Marshal(notification{
			Namespace: sweep.Namespace, Sweep: sweep.Name, Policy: status.Policy,
			State: v.state, Message: v.message, Run: status.LastRun, Tally: status.Tally,
		})
	}
	lines := []string{fmt.Sprintf("%s: Sweep %s/%s (%s)", v.state, sweep.Namespace, sweep.Name, status.Policy), v.message}
	for _, member := range status.UnfinishedClusters {
		lines = append(lines, fmt.Sprintf("• %s is %s: %s", member.Name, member.Outcome, member.Message))
	}
	if more := int(status.Unfinished) - len(status.UnfinishedClusters); more > 0 {
		lines = append(lines, fmt.Sprintf("• and %d more", more))
	}
	// Slack reads <…> as a link or a mention.
	text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(strings.Join(lines, "\n"))
	return json.Marshal(slackMessage{Text: text})
}
