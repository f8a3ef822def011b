package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// orphanList is the head of the list as JSON or YAML.
type orphanList struct {
	APIVersion string      `json:"apiVersion"`
	Kind       string      `json:"kind"`
	Mode       report.Mode `json:"mode"`
	Policy     string      `json:"policy"`
	Warnings   []string    `json:"warnings,omitempty"`
}

func (v *view) writeLeftBehind(out *printer) error {
	list := &orphanList{report.APIVersion, "LeftBehind", v.whole.Mode, v.whole.Policy.Name, v.warnings()}
	switch v.Format {
	case FormatJSON:
		return v.writeOrphansJSON(out, list)
	case FormatYAML:
		return writeYAML(out, list, "items", v.orphans())
	case FormatCSV:
		return writeCSV(out, v.orphanRecords())
	case FormatHTML:
		return v.writeOrphansHTML(out)
	case FormatJUnit:
		return errors.New("--left-behind is a list, not a test result: use another format, such as csv")
	}
	verdict, empty := v.orphanVerdict()
	if !empty {
		t := v.orphanTable()
		if v.Format == FormatWide || v.Format == FormatMarkdown {
			t = v.orphanRecords()
		}
		if err := t.write(out, v.Options); err != nil {
			return err
		}
		out.lines("")
	}
	for _, line := range verdict {
		if v.Format == FormatMarkdown {
			out.lines("- " + markdownText(line))
		} else {
			out.lines(wrap(Text(line), v.Width)...)
		}
	}
	return nil
}

// orphanVerdict explains each status in the list, and what the list leaves out.
func (v *view) orphanVerdict() (lines []string, empty bool) {
	counts := map[string]int{}
	for o := range v.orphans() {
		counts[o.Status]++
	}
	for _, meaning := range [][2]string{
		{statusForced, "finalizers were taken off, so what the object stood for may live on."},
		{statusIfForced, "--force would take finalizers off, and leave what the object stands for."},
		{statusRemains, "the policy does not remove it."},
		{statusWouldRemain, "the policy would not remove it."},
		{statusUnknown, "the member was not seen through, so anything may live on there."},
	} {
		if n := counts[meaning[0]]; n > 0 {
			lines = append(lines, number(n)+" "+meaning[0]+": "+meaning[1])
		}
	}
	if len(counts) == 0 {
		lines = append(lines, "Nothing is known to be left behind.")
	}
	if n := v.shown.Summary.Unfinished() - counts[statusUnknown]; n > 0 {
		lines = append(lines, "Not listed: objects that are still there, on "+plural(n, "stuck or blocked member")+".")
	}
	if note := v.filterNote(); note != "" {
		lines = append(lines, note)
	}
	for _, warning := range v.warnings() {
		lines = append(lines, "Warning: "+warning)
	}
	return lines, len(counts) == 0
}

func (v *view) orphanTable() table {
	return table{[]string{"MEMBER", "STATUS", "OBJECT", "LEFT BEHIND"}, rowsOf(v.orphans(), func(o orphan) []string {
		var object, unconfirmed string
		if o.Kind != "" {
			object = result.Ref{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}.String()
		}
		if o.Confirmed != nil && !*o.Confirmed {
			unconfirmed = "not confirmed"
		}
		return []string{o.Member, o.Status, object, join("; ", unconfirmed, cmp.Or(pairs(o.LeftBehind), o.Reason))}
	})}
}

// orphanRecords has a column for each recorded field, and for each label that names an account.
func (v *view) orphanRecords() table {
	fields, accounts := v.orphanColumns()
	front := []string{"member", "status", "confirmed", "kind", "namespace", "name"}
	back := []string{"group", "uid", "finalizers", "time", "reason", "memberID", "labels"}
	header := slices.Clone(front)
	for _, field := range fields {
		if slices.Contains(front, field) || slices.Contains(back, field) {
			field = "leftBehind." + field
		}
		header = append(header, field)
	}
	for _, label := range accounts {
		header = append(header, "label:"+label)
	}
	header = append(header, back...)
	return table{header, rowsOf(v.orphans(), func(o orphan) []string {
		var confirmed string
		if o.Confirmed != nil {
			confirmed = strconv.FormatBool(*o.Confirmed)
		}
		row := append(make([]string, 0, len(header)), o.Member, o.Status, confirmed, o.Kind, o.Namespace, o.Name)
		for _, field := range fields {
			row = append(row, o.LeftBehind[field])
		}
		for _, label := range accounts {
			row = append(row, o.Labels[label])
		}
		return append(row, o.Group, string(o.UID), strings.Join(o.Finalizers, " "), timestamp(o.Time), o.Reason,
			string(o.MemberID), pairs(o.Labels))
	})}
}

// maxAccountColumns keeps labels that differ on every member from widening every row. The labels column has all.
const maxAccountColumns = 16

func (v *view) orphanColumns() (fields, accounts []string) {
	fieldSet, accountSet := map[string]bool{}, map[string]bool{}
	var member string
	for o := range v.orphans() {
		for field := range o.LeftBehind {
			fieldSet[field] = true
		}
		if o.Member == member {
			continue
		}
		member = o.Member
		for label := range o.Labels {
			if namesAccount(label) {
				accountSet[label] = true
			}
		}
	}
	accounts = slices.Sorted(maps.Keys(accountSet))
	return slices.Sorted(maps.Keys(fieldSet)), accounts[:min(len(accounts), maxAccountColumns)]
}

func namesAccount(label string) bool {
	name := strings.ToLower(path.Base(label))
	return slices.ContainsFunc([]string{"account", "subscription", "project", "tenant", "owner", "team", "region"},
		func(word string) bool { return strings.Contains(name, word) })
}

func (v *view) writeOrphansJSON(out *printer, list *orphanList) error {
	head, err := json.MarshalIndent(list, "", "  ")
	if err != nil {
		return err
	}
	out.text(strings.TrimSuffix(string(report.Visible(head)), "\n}"), ",\n  \"items\": [")
	separator := "\n    "
	for o := range v.orphans() {
		item, err := json.Marshal(&o)
		if err != nil {
			return err
		}
		out.text(separator, string(report.Visible(item)))
		separator = ",\n    "
	}
	out.text("\n  ]\n}\n")
	return nil
}
