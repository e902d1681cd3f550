"""Results as tables. A row is a dict from headings to texts."""

from statistics import geometric_mean

LABEL_WIDTH, CELL_WIDTH = 32, 8


def milliseconds(seconds):
    return f"{seconds * 1e3:.{4 if seconds < 1e-4 else 3 if seconds < 1e-2 else 1}f}"


def by_engine(engines, unit, values):
    return {f"{engine} {unit}": value for engine, value in zip(engines, values, strict=True)}


def median_row(engines, one):
    row = {"model": one.label, "threads": one.threads, **by_engine(engines, "ms", map(milliseconds, one.medians))}
    row["speed"] = f"{one.speeds[0]:.2f}x"
    if len(engines) > 2:
        row["of faster peer"] = f"{one.lead:.2f}x"
    if one.peak_seconds is not None:
        row["of peak"] = f"{one.peak_seconds / one.medians[0]:.0%}" if one.peak_seconds else "-"
    return row | {
        "error": f"{one.errors[0]:.1e}" + " WRONG" * (not one.correct),
        "compile s": f"{one.compile_seconds:.2f}",
    }


def tail_row(engines, one):
    runs = min(map(len, one.times))
    tails = by_engine(engines, "ms", map(milliseconds, one.tails))
    return {"model": one.label, "threads": one.threads, **tails, "fewest runs": runs}


def throughput_row(engines, one):
    rates = by_engine(engines, "runs/s", (f"{rate:,.1f}" for rate in one.rates))
    return {"model": one.label, "callers": one.callers, **rates, "speed": f"{one.rates[0] / one.rates[1]:.2f}x"}


def load_row(engines, one):
    times = (
        f"{milliseconds(each.load_seconds)} / {milliseconds(each.first_result_seconds)}" for each in one.footprints
    )
    return {"model": one.label, "compile s": f"{one.compile_seconds:.2f}", **by_engine(engines, "ms", times)}


def memory_row(engines, one):
    peaks = by_engine(engines, "MB", (f"{each.peak_bytes / 1e6:.1f}" for each in one.footprints))
    return {"model": one.label, **peaks, "library beyond weights kB": f"{one.bytes_beyond_weights / 1e3:.0f}"}


def plain_line(headings, cells):
    """A line of a table that is printed as it grows."""
    label, *rest = (str(cell).rjust(max(len(heading), CELL_WIDTH)) for heading, cell in zip(headings, cells))
    return "  ".join([label.strip().ljust(LABEL_WIDTH), *rest])


def markdown_table(rows):
    lines = [list(rows[0]), ["---"] + ["--:"] * (len(rows[0]) - 1), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def summary(results):
    """Sentences on the whole."""
    lines = []
    if correct := [one for one in results.latencies if one.correct]:
        measures = {"ONNX Runtime": [one.speeds[0] for one in correct]}
        if len(results.engines) > 2:
            measures["OpenVINO"] = [one.speeds[0] / one.speeds[2] for one in correct]
            measures["the faster peer"] = [one.lead for one in correct]
            error = max(one.errors[2] for one in correct)
            lines.append(f"OpenVINO's largest error is {error:.1e}.")
        for peer, speeds in measures.items():
            figures = f"geometric mean {geometric_mean(speeds):.2f}x, lowest {min(speeds):.2f}x"
            lines.append(f"Beside {peer}: {figures}, of {len(speeds)} rows.")
    if pairs := [one.footprints[:2] for one in results.costs]:
        load = geometric_mean(theirs.load_seconds / ours.load_seconds for ours, theirs in pairs)
        first = geometric_mean(theirs.first_result_seconds / ours.first_result_seconds for ours, theirs in pairs)
        lines.append(
            f"Models load {load:.0f}x as fast as in ONNX Runtime, and give their first result {first:.1f}x as fast."
        )
    return lines + results.failures


def markdown(results):
    sections = [
        ("Median latency", median_row, results.latencies),
        ("99th percentile", tail_row, results.latencies),
        ("Throughput, with one thread for each caller", throughput_row, results.throughputs),
        ("Time to load / to the first result", load_row, results.costs),
        ("Peak memory", memory_row, results.costs),
    ]
    tables = [
        f"## {title}\n\n{markdown_table([row_of(results.engines, item) for item in items])}"
        for title, row_of, items in sections
        if items
    ]
    return "\n\n".join([" ".join(results.setting), "\n".join(f"- {line}" for line in summary(results)), *tables]) + "\n"
