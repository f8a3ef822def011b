package render

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

func (v *view) writeLeftBehind(out *printer) error {
	switch v.Format {
	case FormatJSON, FormatYAML:
		return writeList(out, v, "LeftBehind", v.orphans())
	case FormatName:
		names := sets.New[string]()
		for _, g := range v.left.byStatus.groups {
			names.Insert(g.members...)
		}
		out.lines(texts(sets.List(names))...)
		return nil
	case FormatCSV:
		return writeCSV(out, v.orphanRecords())
	case FormatHTML:
		return v.writeOrphansHTML(out)
	case FormatJUnit:
		return errors.New("--left-behind is a list, not a test result: use another format, such as csv")
	}
	if len(v.left.byStatus.groups) > 0 {
		t := v.orphanTable()
		if v.Format == FormatWide || v.Format == FormatMarkdown {
			t = v.orphanRecords()
		}
		if err := t.write(out, v.Options); err != nil {
			return err
		}
		out.lines("")
	}
	for _, line := range v.orphanLegend() {
		if v.Format == FormatMarkdown {
			out.lines("- " + markdownText(line))
		} else {
			out.lines(wrap(Text(line), v.Width)...)
		}
	}
	return nil
}

// orphanLegend explains each status in the list, and what the list leaves out.
func (v *view) orphanLegend() (lines []string) {
	for _, meaning := range [][2]string{
		{statusForced, "finalizers were taken off, so what the object stood for may live on."},
		{statusReleased, "the policy took finalizers off before the delete, so what the object stood for may live on."},
		{statusWouldRelease, "the policy would take finalizers off, and leave what the object stands for."},
		{statusIfForced, "--force would take finalizers off, and leave what the object stands for."},
		{statusRemains, "the policy does not remove it."},
		{statusWouldRemain, "the policy would not remove it."},
		{statusUnknown, "the run could not check the member, or did not see how the object went, so something may live on."},
	} {
		if n := v.left.count(meaning[0]); n > 0 {
			lines = append(lines, number(n)+" "+meaning[0]+": "+meaning[1])
		}
	}
	if len(lines) == 0 {
		lines = append(lines, "Nothing is known to be left behind.")
	}
	if n := v.shown.Summary.Unfinished() - v.left.unchecked; n > 0 {
		lines = append(lines, "Not listed: objects that are still there, on "+plural(n, "stuck or blocked member")+".")
	}
	if note := v.filterNote(); note != "" {
		lines = append(lines, note)
	}
	for _, warning := range v.warnings() {
		lines = append(lines, "Warning: "+warning)
	}
	return lines
}

func (v *view) orphanTable() table {
	return table{[]string{"MEMBER", "STATUS", "OBJECT", "LEFT BEHIND"}, mapped(v.orphans(), func(o orphan) []string {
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
	fields, accounts := sets.List(v.left.fields), v.left.accounts.columns()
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
	return table{header, mapped(v.orphans(), func(o orphan) []string {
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
