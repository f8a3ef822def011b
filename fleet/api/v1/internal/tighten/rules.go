package main

import (
	"fmt"
	"strings"

	steps "github.com/fleetsweep/fleetsweep/policies/step"
)

func tightenSpec(spec *schema) {
	edit(spec, "schedule", rule(matches(schedulePattern()),
		`write five cron fields such as "0 2 * * *", a word such as @daily, or "@every 6h"; the zone goes into timeZone`))
	for _, name := range []string{"selector", "secretSelector"} {
		edit(spec, name, rule(matches(selectorPattern()), "write a label selector, such as env=dev; an empty one never means everything"))
	}
	edit(spec, "policy.steps.[]", tightenStep)
}

func tightenStep(step *schema) {
	for _, key := range steps.BuiltInOnly {
		delete(step.Properties, key)
	}
	refuseUnquotedOn(step)
	rule("[has(self.delete), has(self.release), has(self.mark)].exists_one(verb, verb)", "a step has one of delete, release and mark")(step)
	rule("has(self.release) == has(self.finalizers)", "release and finalizers go together; for delete, use force.finalizers")(step)
	rule("has(self.mark) == (has(self.labels) || has(self.annotations))", "mark goes together with labels or annotations")(step)
	for _, list := range []string{"delete", "release", "mark", "force.first"} {
		edit(step, list, notEmpty)
		edit(step, list, maxItems(256))
		edit(step, list+".[]", tightenTarget)
	}
	edit(step, "unless", maxItems(64))
	edit(step, "unless.[]", refuseUnquotedOn)
	edit(step, "unless.[].exists", tightenTarget)
}

// refuseUnquotedOn covers YAML 1.1, in which kubectl and Helm read the key on as true. The server would drop that
// key for a client that does not ask for strict validation, and a step for the hub would act on the member.
func refuseUnquotedOn(s *schema) {
	unquoted := schema{Type: "string", Description: `Never valid: this is what YAML makes of the key "on" without its quotes.`}
	rule("false", `put the key in quotes, as in "on": hub; without them YAML reads it as true`)(&unquoted)
	s.Properties["true"] = unquoted
}

func tightenTarget(target *schema) {
	var narrowed []string
	for _, filter := range []string{"names", "namespaces", "selector", "where", "objects", "olderThan", "createdBefore"} {
		edit(target, filter, notEmpty)
		narrowed = append(narrowed, "has(self."+filter+")")
	}
	rule(strings.Join(narrowed, " || ")+" || has(self.all) && self.all",
		"narrow it by names, namespaces, selector, olderThan, where or objects, or say all: true")(target)
}

func notEmpty(s *schema) {
	if s.Type == "array" {
		s.MinItems = new(int64(1))
	} else {
		s.MinLength = new(int64(1))
	}
}

func matches(pattern string) string { return "self.matches(r'^(" + pattern + ")$')" }

func listOf(item string) string { return fmt.Sprintf("(%s)(,(%[1]s))*", item) }

// schedulePattern takes what a CronJob takes, which includes leading zeros, steps of any size and spare commas.
func schedulePattern() string {
	const zeros = "[+]?0*"
	var fields []string
	for _, value := range []string{
		zeros + "[0-5]?[0-9]",
		zeros + "(1?[0-9]|2[0-3])",
		zeros + "([1-9]|[12][0-9]|3[01])",
		zeros + "([1-9]|1[0-2])|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
		zeros + "[0-7]|(?i:sun|mon|tue|wed|thu|fri|sat)",
	} {
		item := fmt.Sprintf("([*?]|%s)(-(%[1]s))?(/%s[1-9][0-9]*)?", value, zeros)
		fields = append(fields, fmt.Sprintf(",*%s(,+%[1]s)*,*", item))
	}
	return `\s*` + strings.Join(fields, `\s+`) + `\s*|@(yearly|annually|monthly|weekly|daily|midnight|hourly)|@every ([0-9.]+(ns|us|µs|ms|s|m|h))+`
}

func selectorPattern() string {
	const key, value = "[A-Za-z0-9][-./_A-Za-z0-9]*", " *[-._A-Za-z0-9]*"
	return listOf(fmt.Sprintf(` *(! *%s|%[1]s( *(==?|!=|<|>)%s| +(in|notin) *[(]%s[)])?) *`, key, value, listOf(value+" *")))
}
