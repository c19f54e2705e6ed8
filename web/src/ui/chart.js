import { html, useState } from "../../vendor/view.min.js";

/** @typedef {{name: string, tone: string, values: number[]}} Series */

/** @param {number} most The axis ends at a round number above it, whose half is whole too. */
function axisTop(most) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return ([1.2, 1.6, 2, 3, 4, 6, 8].find((step) => step * magnitude >= most && (step * magnitude) % 2 === 0) ?? 10) * magnitude;
}

/** @type {(value: number, top: number) => {height: string}} */
const barOf = (value, top) => ({ height: value ? `max(2px, ${(100 * value) / top}%)` : "0" });

/**
 * Bars over time, later series in front of earlier ones. The pointer or the arrow keys pick a period, whose values are
 * then written out.
 * @param {{title: string, labels: string[], series: Series[], format: (value: number) => string}} props
 */
export function Chart({ title, labels, series, format }) {
  const [picked, pick] = useState(/** @type {number | null} */ (null));
  const most = Math.max(...series.flatMap(({ values }) => values));
  const [top, last] = [axisTop(most), labels.length - 1];
  const index = Math.min(picked ?? last, last);
  const reading = `${labels[index]}: ${series.map(({ name, values }) => `${name} ${format(values[index])}`).join(", ")}`;

  /** @param {KeyboardEvent} event */
  function step(event) {
    const next = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: last }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    pick(Math.max(0, Math.min(last, next)));
  }
  /** @type {(label: string, at: number) => View} */
  const column = (_, at) => html`
    <div class=${at === picked ? "picked" : ""} onPointerEnter=${() => pick(at)}>
      ${series.map(({ tone, values }) => html`<i class=${tone} style=${barOf(values[at], top)} />`)}
    </div>`;
  /** @param {Series} series */
  const legend = ({ name, tone, values }) =>
    html`<span><i class=${tone} />${name}${picked !== null && html` <b>${format(values[index])}</b>`}</span>`;

  return html`
    <section class="card chart">
      <header>
        <h2>${title}</h2>
        <p class="legend">${picked !== null && html`<span>${labels[index]}</span>`}${series.map(legend)}</p>
      </header>
      <div class="scale" aria-hidden="true">${[top, top / 2, 0].map((value) => html`<span>${format(value)}</span>`)}</div>
      <div class="plot" tabindex="0" role="slider" aria-label=${title} aria-valuetext=${reading}
        aria-valuemin="0" aria-valuemax=${last} aria-valuenow=${index}
        onKeyDown=${step} onFocus=${() => pick(index)} onBlur=${() => pick(null)} onPointerLeave=${() => pick(null)}>
        ${labels.map(column)}${most === 0 && html`<span class="none">None in this time</span>`}
      </div>
      <div class="axis" aria-hidden="true">${[0, last >> 1, last].map((at) => html`<span>${labels[at]}</span>`)}</div>
    </section>`;
}

/** @param {{values: number[]}} props */
export function Sparkline({ values }) {
  const top = Math.max(...values);
  return html`<span class="sparkline" aria-hidden="true">${values.map((it) => html`<i style=${it ? barOf(it, top) : {}} class=${it ? "" : "idle"} />`)}</span>`;
}
