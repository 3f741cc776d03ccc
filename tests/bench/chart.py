"""Draws the main comparison as SVG: a bar for each median, and a line across its rounds."""

from html import escape
from statistics import median

PANELS = [
    ("cpu_us", "CPU time per request, µs (less is better)", 1),
    ("requests_per_second", "Requests a second (more is better)", 0),
    ("p99_us", "p99 latency, µs (less is better)", 0),
    ("peak_mib", "Peak memory, MiB (less is better)", 1),
]
NAMES = {"holdfast": "Holdfast", "nginx": "nginx", "caddy": "Caddy", "traefik": "Traefik"}
MARGIN, PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW = 20, 400, 70, 250, 26


def text(x, y, content, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(content)}</text>'


def panel(left, top, title, digits, rounds_by_proxy):
    yield text(left, top, title, 'font-weight="bold"')
    scale = BAR_WIDTH / max(map(max, rounds_by_proxy.values()))
    start = left + LABEL_WIDTH
    for row, (proxy, rounds) in enumerate(rounds_by_proxy.items()):
        y = top + 12 + row * ROW
        colour = "#1f6feb" if proxy == "holdfast" else "#aab4bf"
        width, least, most = (scale * pick(rounds) for pick in (median, min, max))
        yield text(left, y + 14, NAMES[proxy])
        yield f'<rect x="{start}" y="{y}" width="{width:.1f}" height="18" fill="{colour}"/>'
        yield f'<path d="M{start + least:.1f} {y + 9}H{start + most:.1f}" stroke="#1f2328"/>'
        yield text(start + most + 6, y + 14, f"{median(rounds):,.{digits}f}")


def chart(run):
    by_proxy = run["results"]["allowed"]
    panel_height = 44 + ROW * len(by_proxy)
    width, height = MARGIN + 2 * PANEL_WIDTH, 90 + 2 * panel_height
    title = "An allowed request: one core, 64 connections, a static PDP and upstream"
    note = f"Median and range of {run['rounds']} rounds. {run['hardware']}."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img"',
        f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{title}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        text(MARGIN, 30, title, 'font-size="16" font-weight="bold"'),
        text(MARGIN, height - 16, note, 'font-size="11" fill="#59636e"'),
    ]
    for index, (figure, heading, digits) in enumerate(PANELS):
        left, top = MARGIN + index % 2 * PANEL_WIDTH, 68 + index // 2 * panel_height
        rounds = {proxy: by_proxy[proxy][figure] for proxy in NAMES if proxy in by_proxy}
        parts += panel(left, top, heading, digits, rounds)
    return "\n".join([*parts, "</svg>\n"])
