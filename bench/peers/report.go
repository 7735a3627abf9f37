package main

import (
	"fmt"
	"io"
	"math"
	"strings"
)

func printRates(w io.Writer, results []result) {
	fmt.Fprintln(w, "| Workload | Sett, per second | × SQLite | Target | × Redis | Target |\n|---|--:|--:|--:|--:|--:|")
	for _, r := range results {
		fmt.Fprintf(w, "| `%s` | %s | %s | %s |\n", r.workload, short(r.rate), beside(r.overSQLite, r.sqlite), beside(r.overRedis, r.redis))
	}
}

func printWarming(w io.Writer, runs []figures) {
	fmt.Fprintln(w, "\n| Workload | Cold, per second | × SQLite | Warm, per second | × SQLite |\n|---|--:|--:|--:|--:|")
	for _, name := range lookups {
		if r := resultsOf(runs, []target{{workload: name + coldPart}, {workload: name + warmPart}}); len(r) == 2 {
			fmt.Fprintf(w, "| `%s` | %s | %s | %s | %s |\n", name, short(r[0].rate), short(r[0].overSQLite), short(r[1].rate), short(r[1].overSQLite))
		}
	}
}

func printBesideBaseline(w io.Writer, results []result, runs []figures) {
	fmt.Fprintln(w, "| Workload | Sett, per second | × baseline | Target |\n|---|--:|--:|--:|")
	for _, r := range results {
		fmt.Fprintf(w, "| `%s` | %s | %s |\n", r.workload, short(r.rate), beside(r.overBaseline, baselineTarget))
	}
	fmt.Fprintln(w, "\n| Suite | Anonymous memory, MiB | The baseline's |\n|---|--:|--:|")
	for suite := range strings.SplitSeq(*suiteFlag, ",") {
		fmt.Fprintf(w, "| %s | %.0f | %.0f |\n", suite, anonymousMemory(runs, suite, "sett"), anonymousMemory(runs, suite, baseline))
	}
}

func anonymousMemory(runs []figures, suite, engine string) float64 {
	return median(runs, func(f figures) float64 { return f[suite+"_all_anon_rss_mb"][engine] })
}

// beside returns the two cells of a ratio and its target.
func beside(ratio, target float64) string {
	switch {
	case ratio == 0:
		return " | "
	case target == 0:
		return short(ratio) + " | "
	case ratio < target:
		return fmt.Sprintf("**%s** | %g, missed", short(ratio), target)
	}
	return fmt.Sprintf("%s | %g", short(ratio), target)
}

func short(figure float64) string {
	if figure < 10 {
		return fmt.Sprintf("%.2f", figure)
	}
	return fmt.Sprintf("%.0f", figure)
}

func printSizes(w io.Writer, runs []figures) {
	fmt.Fprintln(w, "\n| Suite | Folder, MiB | × SQLite's file | Target | Anonymous memory, MiB | Target |\n|---|--:|--:|--:|--:|--:|")
	for suite := range strings.SplitSeq(*suiteFlag, ",") {
		disk := suite + "_disk_mb"
		fmt.Fprintf(w, "| %s | %.0f | %.2f | at most 1.5 | %.0f | under 600 |\n", suite,
			median(runs, func(f figures) float64 { return f[disk]["sett"] }),
			median(runs, func(f figures) float64 { return f[disk]["sett"] / f[disk]["mattn"] }),
			anonymousMemory(runs, suite, "sett"))
	}
}

// chart draws each ratio to SQLite as a bar from 1, on a logarithmic scale, with a tick at its target.
func chart(results []result) []byte {
	const rowHeight, top, width = 20, 50, 720
	x := func(ratio float64) float64 { return 270 + 120*math.Log10(ratio) }
	height := top + rowHeight*len(results) + 10
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
<text x="10" y="18" font-weight="bold">Sett's rate as a multiple of the faster SQLite's. Ticks are targets; orange bars miss them.</text>
`, width, height)
	for _, ratio := range []float64{0.3, 1, 3, 10, 100, 1000} {
		svg = fmt.Appendf(svg, `<path d="M%.0[1]f %[2]dV%[3]d" stroke="#ddd"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle">%[5]g×</text>`+"\n",
			x(ratio), top-4, height-8, top-10, ratio)
	}
	for i, r := range results {
		y, colour := top+rowHeight*i, "#2b6cb0"
		if r.overSQLite < r.sqlite {
			colour = "#dd6b20"
		}
		svg = fmt.Appendf(svg, `<text x="10" y="%d">%s</text><text x="175" y="%[1]d" text-anchor="end">%[3]s</text>`, y+12, r.workload, short(r.overSQLite))
		svg = fmt.Appendf(svg, `<path d="M%.0f %dH%.0f" stroke="%s" stroke-width="12"/>`, x(1), y+8, x(r.overSQLite), colour)
		svg = fmt.Appendf(svg, `<path d="M%.0f %dv16" stroke="black" stroke-width="2"/>`+"\n", x(r.sqlite), y)
	}
	return append(svg, "</svg>\n"...)
}
