package render

import (
	"encoding/xml"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/internal/parallel"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name      string          `xml:"name,attr"`
	Tests     int             `xml:"tests,attr"`
	Failures  int             `xml:"failures,attr"`
	Errors    int             `xml:"errors,attr"`
	Skipped   int             `xml:"skipped,attr"`
	Time      string          `xml:"time,attr"`
	Timestamp string          `xml:"timestamp,attr"`
	Request   []junitProperty `xml:"properties>property"`
	Cases     junitCases      `xml:"testcase"`
	Warnings  string          `xml:"system-err,omitempty"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	Time    string       `xml:"time,attr"`
	Failure *junitResult `xml:"failure"`
	Error   *junitResult `xml:"error"`
	Skipped *junitResult `xml:"skipped"`
	Output  string       `xml:"system-out,omitempty"`
}

type junitResult struct {
	Type    string `xml:"type,attr,omitempty"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// writeJUnit makes each member a test case, which passes if the member finished.
func (v *view) writeJUnit(out *printer) error {
	run := v.whole.LastRun()
	suite := junitSuite{
		Name: Text(v.whole.Policy.Name), Tests: len(v.shown.Clusters), Time: seconds(run.Started, run.Finished),
		Timestamp: strings.TrimSuffix(timestamp(run.Started), "Z"), Warnings: textLines(v.warnings()),
	}
	for _, fact := range v.request().entries {
		suite.Request = append(suite.Request, junitProperty{fieldName(fact.label), Text(fact.text)})
	}
	counts := v.shown.Summary
	suite.Skipped, suite.Failures = counts[result.Skipped], counts[result.Stuck]+counts[result.Blocked]
	suite.Errors, suite.Cases = counts.Unfinished()-suite.Failures, junitCases{v}
	out.text(xml.Header)
	encoder := xml.NewEncoder(out)
	encoder.Indent("", "  ")
	err := encoder.Encode(junitSuites{Suite: suite})
	out.lines("")
	return err
}

// junitCases encodes the members one at a time.
type junitCases struct{ *view }

func (v junitCases) MarshalXML(encoder *xml.Encoder, start xml.StartElement) error {
	for _, test := range parallel.Map(v.worstFirst(), v.junitCase) {
		if err := encoder.EncodeElement(test, start); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) junitCase(m *member) junitCase {
	test := junitCase{Name: Text(m.Name), Class: Text(v.whole.Policy.Name), Time: seconds(m.Started, m.Finished)}
	message := Text(join(": ", string(m.Outcome), why(m.Reason, m.Message)))
	problem := &junitResult{Type: string(m.Outcome), Message: message, Text: textLines(v.exceptions(v.details(m)))}
	switch {
	case m.Outcome == result.Skipped:
		test.Skipped = &junitResult{Message: message}
	case m.Outcome.Finished():
		test.Output = join("\n", message, m.objects.String(), problem.Text)
	case m.Outcome == result.Stuck || m.Outcome == result.Blocked:
		test.Failure = problem
	default:
		test.Error = problem
	}
	return test
}

// exceptions describes the objects that have a cause, and every decision.
func (v *view) exceptions(c *result.Cluster) []string {
	lines := slices.Clone(c.Notes)
	for _, o := range v.objectsOf(c) {
		if o.Cause != "" {
			lines = append(lines, join(": ", objectName(o.Ref), string(o.Outcome), why(o.Cause, o.Message)))
		}
	}
	for i := range c.Decisions {
		d := &c.Decisions[i]
		lines = append(lines, join(": ", objectName(d.Ref), string(d.Action), v.describeDecision(d)))
	}
	return lines
}

func textLines(lines []string) string { return strings.Join(texts(lines), "\n") }

func seconds(started, finished time.Time) string {
	return strconv.FormatFloat(took(started, finished).Seconds(), 'f', 3, 64)
}
