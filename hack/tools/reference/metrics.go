package main

import (
	"cmp"
	"errors"
	"go/ast"
	"regexp"
	"slices"
	"strings"
)

type metric struct {
	name, kind, help string
	labels           []string
}

var metricLibrary = regexp.MustCompile(`^(github.com/prometheus/client_golang/prometheus|k8s.io/component-base/metrics)$`)

func writeMetrics(p *page, s source) error {
	metrics, err := findMetrics(s)
	slices.SortFunc(metrics, func(a, b metric) int { return cmp.Compare(a.name, b.name) })
	p.paragraph("Each program serves these at `/metrics`, beside those of the Go runtime. A series with labels may be absent\n" +
		"until it first counts. [Monitoring](../monitoring.md) has the alerts and the dashboard.")
	for _, program := range []struct{ name, prefix, note string }{
		{"ebb-agent", "ebb_agent_", "On port 9460, over HTTP."},
		{"ebb-controller", "ebb_controller_", "On port 8080, over HTTP, with controller-runtime's for the controllers `podgroup` and `baseline`."},
		{"kube-scheduler", "ebb_", "On port 10259, over HTTPS, with all of the stock scheduler's. The client needs `get` on the URL `/metrics`."},
	} {
		p.heading(2, program.name)
		p.paragraph(program.note)
		p.table("Metric", "Type", "Labels", "Meaning")
		metrics = slices.DeleteFunc(metrics, func(m metric) bool {
			served := strings.HasPrefix(m.name, program.prefix)
			if served {
				p.row(code(m.name), m.kind, code(m.labels...), prose(m.help))
			}
			return served
		})
	}
	return err
}

// findMetrics reads every call that takes a metric's options, or makes its description.
func findMetrics(s source) (metrics []metric, _ error) {
	var errs []error
	for u, call := range every[*ast.CallExpr](s) {
		if len(call.Args) == 0 {
			continue
		}
		var m metric
		if pkg, name := u.typeName(call.Args[0]); metricLibrary.MatchString(pkg) && strings.HasSuffix(name, "Opts") {
			m = fromOptions(u, call.Args[0])
			m.kind = strings.ToLower(strings.TrimSuffix(name, "Opts"))
		} else if pkg, name := u.typeName(call); metricLibrary.MatchString(pkg) && name == "Desc" && len(call.Args) > 2 {
			m.name, _ = u.text(call.Args[0])
			m.help, _ = u.text(call.Args[1])
			if m.kind = "gauge"; strings.HasSuffix(m.name, "_total") {
				m.kind = "counter"
			}
		} else {
			continue
		}
		var listed bool
		m.labels, listed = labelsOf(u, call)
		if !strings.HasPrefix(m.name, "ebb_") || m.help == "" || !listed {
			errs = append(errs, u.errorf(call, "declare the metric with constants in place: a name that starts with ebb_, a help text, and any labels"))
			continue
		}
		metrics = append(metrics, m)
	}
	return metrics, errors.Join(errs...)
}

// fromOptions returns a metric with no name unless the options are a literal with constant texts.
func fromOptions(u unit, options ast.Expr) metric {
	if address, ok := options.(*ast.UnaryExpr); ok {
		options = address.X
	}
	literal, ok := options.(*ast.CompositeLit)
	if !ok {
		return metric{}
	}
	var m metric
	var parts [3]string
	fields := map[string]*string{"Namespace": &parts[0], "Subsystem": &parts[1], "Name": &parts[2], "Help": &m.help}
	for _, element := range literal.Elts {
		if pair, keyed := element.(*ast.KeyValueExpr); keyed {
			if field := fields[pair.Key.(*ast.Ident).Name]; field != nil {
				if *field, ok = u.text(pair.Value); !ok {
					return metric{}
				}
			}
		}
	}
	m.name = strings.Join(slices.DeleteFunc(parts[:], func(part string) bool { return part == "" }), "_")
	return m
}

// labelsOf reads the call's []string argument: a literal, or one to which a flag's labels are appended.
func labelsOf(u unit, call *ast.CallExpr) (labels []string, listed bool) {
	i := slices.IndexFunc(call.Args, func(arg ast.Expr) bool { return u.TypesInfo.TypeOf(arg).String() == "[]string" })
	if i < 0 {
		return nil, true
	}
	list := call.Args[i]
	if appended, ok := list.(*ast.CallExpr); ok && len(appended.Args) > 0 {
		list = appended.Args[0]
	}
	literal, ok := list.(*ast.CompositeLit)
	if !ok {
		return nil, false
	}
	for _, element := range literal.Elts {
		label, ok := u.text(element)
		if !ok {
			return nil, false
		}
		labels = append(labels, label)
	}
	return labels, true
}
