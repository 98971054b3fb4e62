package main

import (
	"github.com/plugsafe/plugsafe/diag/explain"
	"github.com/plugsafe/plugsafe/internal/diag/known"
	"github.com/plugsafe/plugsafe/internal/diag/logs"
)

func markKnown(findings []explain.Finding, issues known.Issues) {
	for i, f := range findings {
		findings[i].Known = issues.Find(f.Signature, f.Fingerprint, f.Build.Version)
	}
}

func printFindings(s *screen, findings []explain.Finding) {
	var all []logs.Finding
	for _, f := range findings {
		all = append(all, logs.Finding{Crash: f.Crash, Role: f.Role, Versions: f.Versions})
	}
	printFailures(s, all)
}
