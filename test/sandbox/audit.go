package sandbox

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// Request is one request in a server's audit log.
type Request struct {
	Call
	User, UserAgent string
	// Code is the status of the answer, or 0 if there was none yet.
	Code     int
	Received time.Time
}

// Requests are in the order that the server received them.
type Requests []Request

// Where returns the requests that keep accepts.
func (rs Requests) Where(keep func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !keep(r) })
}

// Writes returns the attempts to change the cluster, refused ones too.
func (rs Requests) Writes() Requests { return rs.Where(Request.IsWrite) }

// Succeeded returns the requests that were answered with a 2xx status.
func (rs Requests) Succeeded() Requests {
	return rs.Where(func(r Request) bool { return r.Code/100 == 2 })
}

// Of returns the requests with this verb and resource; an empty one matches any.
func (rs Requests) Of(verb, resource string) Requests {
	return rs.Where(func(r Request) bool { return r.Is(verb, resource) })
}

// By returns the requests of a user, or of a user agent such as "fleetsweep".
func (rs Requests) By(who string) Requests {
	return rs.Where(func(r Request) bool {
		return r.User == who || strings.HasPrefix(r.UserAgent, who+"/") || r.UserAgent == who
	})
}

// Strings returns a line such as "delete secrets default/token" for each request.
func (rs Requests) Strings() []string {
	var lines []string
	for _, r := range rs {
		lines = append(lines, r.String())
	}
	return lines
}

// Mark is a place in an audit log.
type Mark int64

// Mark returns the present end of the audit log.
func (c *Cluster) Mark() Mark {
	c.t.Helper()
	info, err := os.Stat(c.server.auditLog())
	Must(c.t, err)
	return Mark(info.Size())
}

// Audit returns what has been asked of the server during this lease, leaving out the requests of the sandbox's own
// helpers and operators and of the controllers. On the shared hub it leaves out other tests' too.
func (c *Cluster) Audit() Requests {
	c.t.Helper()
	return c.AuditSince(c.leasedAt)
}

// AuditSince is Audit from a mark on. No request that the server has acted on is missing, because it logs each one
// before it acts.
func (c *Cluster) AuditSince(mark Mark) Requests {
	c.t.Helper()
	var requests Requests
	// The status is logged just after the answer is sent, or never, if the server was killed.
	giveUp := time.Now().Add(2 * time.Second)
	Eventually(c.t, "the audit log has caught up", func() bool {
		all, err := readAudit(c.server.auditLog(), mark)
		Must(c.t, err)
		requests = all.Where(c.concerns)
		return time.Now().After(giveUp) || !slices.ContainsFunc(requests, func(r Request) bool { return r.Code == 0 })
	})
	return requests
}

func (c *Cluster) concerns(r Request) bool {
	if r.UserAgent == helperUser {
		return false
	}
	return !c.shared || r.User == c.User || strings.HasPrefix(r.User, serviceAccountPrefix+c.Namespace+":")
}

// auditEvent has the fields of an audit.k8s.io/v1 Event that the sandbox reads.
type auditEvent struct {
	AuditID, Stage, Verb, RequestURI, UserAgent string
	RequestReceivedTimestamp                    time.Time

	User           struct{ Username string }
	ObjectRef      struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
}

func (e auditEvent) request() Request {
	ref := e.ObjectRef
	if ref.Resource == "namespaces" {
		ref.Namespace = "" // The log puts a namespace inside itself.
	}
	return Request{
		Verb: e.Verb, Group: ref.APIGroup, Resource: ref.Resource, Subresource: ref.Subresource,
		Namespace: ref.Namespace, Name: ref.Name, URI: e.RequestURI,
		User: e.User.Username, UserAgent: e.UserAgent, Code: e.ResponseStatus.Code, Received: e.RequestReceivedTimestamp,
	}
}

func readAudit(path string, from Mark) (Requests, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// A mark can fall inside a line that was being written. From one byte back, the first line is never a whole one.
	if _, err := file.Seek(max(0, int64(from)-1), io.SeekStart); err != nil {
		return nil, err
	}
	var requests Requests
	index := map[string]int{}
	lines := bufio.NewReader(file)
	for partial := from > 0; ; partial = false {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return requests, nil
		} else if err != nil {
			return nil, err
		}
		if partial {
			continue
		}
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, err
		}
		if i, seen := index[event.AuditID]; seen {
			requests[i] = event.request()
		} else if event.Stage == "RequestReceived" || event.User.Username == "" { // A refused token has one event only.
			index[event.AuditID] = len(requests)
			requests = append(requests, event.request())
		}
	}
}
