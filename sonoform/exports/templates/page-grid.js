// The beats and bars: snapping to them, and correcting them.

const grid = (() => {
  const STEP_SECONDS = isSong ? 0.1 : 0.05; // of a nudge where there is no grid
  const REACH_SECONDS = { beats: 1.5, downbeats: 6 }; // no line so near means a passage with no pulse
  const SAME_SECONDS = 0.005;
  const choice = $("#snap");
  const current = () => state.version.grid;

  /** How many of the rising `times` come before `time`. */
  function countBefore(times, time) {
    let low = 0;
    let high = times.length;
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (times[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** The chosen grid's lines just before and after `time`, if they are within reach. */
  function linesAround(time) {
    const lines = current()[choice.value] ?? [];
    const next = countBefore(lines, time);
    const around = lines.slice(Math.max(next - 1, 0), next + 1);
    return around.filter((line) => Math.abs(line - time) <= REACH_SECONDS[choice.value]);
  }

  /** The line nearest to `time` from `low` to `high`, or with none the nearest time in that range. */
  function snap(time, low, high) {
    const wanted = clamp(time, low, high);
    const lines = linesAround(wanted).filter((line) => low <= line && line <= high);
    return lines.sort((a, b) => Math.abs(a - wanted) - Math.abs(b - wanted))[0] ?? wanted;
  }

  /** One step from `time`: later if `direction` is 1, earlier if it is -1. */
  function step(time, direction) {
    const from = time + direction * SAME_SECONDS;
    const line = linesAround(from).find((line) => direction * (line - from) >= 0);
    return line ?? time + direction * STEP_SECONDS;
  }

  /** The bars that start in `span`, or null if it has no beats. `SongForm` counts them the same way. */
  function bars(span) {
    const { beats, downbeats } = current();
    const within = (times) =>
      countBefore(times, span.end - page.barLineSlack) - countBefore(times, span.start - page.barLineSlack);
    return within(downbeats) || within(beats) ? within(downbeats) : null;
  }

  on("edit", () => (choice.hidden = current().beats.length === 0));
  return { countBefore, snap, step, bars };
})();

/** The corrections, as functions from a grid to a new grid. results/rhythm.py changes a tempo likewise. */
const gridEdits = (() => {
  const { longestBeat, simpleRatios, roundingBpm, beatsPerBar } = page.grid;
  const rounded = (value, decimals = 3) => Number(value.toFixed(decimals));
  const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
  const intervals = (times) => times.slice(1).map((time, index) => time - times[index]);
  const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);
  const tempoOf = ({ bpm, beats }) => bpm ?? (beats.length > 1 ? 60 / median(intervals(beats)) : null);

  /** Split `beats` wherever the pulse stops. */
  function passages(beats) {
    const longest = Math.max(longestBeat, 1.5 * (median(intervals(beats)) ?? 0));
    const starts = [...beats.keys()].filter((index) => index === 0 || beats[index] - beats[index - 1] > longest);
    return starts.map((start, number) => beats.slice(start, starts[number + 1]));
  }

  /** The index in `passage` of its first downbeat, or 0. */
  function firstDownbeat(passage, downbeats) {
    const time = downbeats.find((downbeat) => passage[0] <= downbeat && downbeat <= passage.at(-1));
    return grid.countBefore(passage, time ?? passage[0]);
  }

  /** The time at a fractional index of `beats`. */
  function timeAt(beats, position) {
    const before = clamp(Math.floor(position), 0, beats.length - 1);
    const after = Math.min(before + 1, beats.length - 1);
    return beats[before] + (position - before) * (beats[after] - beats[before]);
  }

  /** Every beat of `beats` that is a whole number of bars from the one at index `anchor`. */
  const barStarts = (beats, anchor, metre) => beats.filter((_, index) => (index - anchor) % beatsPerBar[metre] === 0);

  /** A grid of `runs`, each with its beats and the index of a downbeat among them. */
  function fromRuns(runs, bpm, metre) {
    const roundedRuns = runs.map(([beats, anchor]) => [beats.map((time) => Math.max(rounded(time), 0)), anchor]);
    return {
      bpm: rounded(bpm, 2),
      beats: roundedRuns.flatMap(([beats]) => beats),
      downbeats: roundedRuns.flatMap(([beats, anchor]) => barStarts(beats, anchor, metre)),
      metre,
    };
  }

  /** Multiply the tempo. The beats keep their timing, and the first downbeat stays. */
  function scale(old, ratio) {
    const runs = passages(old.beats).map((passage) => {
      const first = firstDownbeat(passage, old.downbeats);
      const before = Math.floor(first * ratio);
      const steps = range(-before, Math.floor((passage.length - 1 - first) * ratio));
      return [steps.map((step) => timeAt(passage, first + step / ratio)), before];
    });
    return fromRuns(runs, ratio * tempoOf(old), old.metre);
  }

  /** Scale to `bpm` if that is a simple multiple, and otherwise lay even beats. With none, a bar starts at `time`. */
  function setTempo(old, bpm, time) {
    const hasBeats = old.beats.length > 1;
    const ratio = hasBeats && simpleRatios.find((ratio) => Math.abs(ratio * tempoOf(old) - bpm) <= roundingBpm);
    if (ratio) return scale(old, ratio);
    const period = 60 / bpm;
    const anchor = hasBeats ? old.beats[firstDownbeat(old.beats, old.downbeats)] : time;
    const [start, end] = hasBeats ? [old.beats[0], old.beats.at(-1)] : [0, duration];
    const before = Math.floor((anchor - start) / period);
    const beats = range(-before, Math.floor((end - anchor) / period)).map((step) => anchor + step * period);
    return fromRuns([[beats, before]], bpm, old.metre ?? "4/4");
  }

  /** Make every beat half a beat later. */
  function shift(old) {
    const downbeats = new Set(old.downbeats);
    const pairs = passages(old.beats).flatMap((passage) => {
      const lengths = intervals(passage);
      return passage.map((time, index) => [time, rounded(time + (lengths[index] ?? lengths.at(-1) ?? 0) / 2)]);
    });
    const moved = pairs.filter(([, time]) => time <= duration);
    return {
      ...old,
      beats: moved.map(([, time]) => time),
      downbeats: moved.filter(([before]) => downbeats.has(before)).map(([, time]) => time),
    };
  }

  /** Start a bar at the beat nearest to `time`, and count its passage's bars from there: both ways, or `onwards`. */
  function startBar(old, time, onwards) {
    const beat = old.beats.reduce((best, other) => (Math.abs(other - time) < Math.abs(best - time) ? other : best));
    const passage = passages(old.beats).find((beats) => beats.includes(beat));
    const from = onwards ? beat : passage[0];
    const kept = old.downbeats.filter((downbeat) => downbeat < from || downbeat > passage.at(-1));
    const counted = barStarts(passage, passage.indexOf(beat), old.metre).filter((downbeat) => downbeat >= from);
    return { ...old, downbeats: [...kept, ...counted].sort((a, b) => a - b) };
  }

  function setMetre(old, metre) {
    if (beatsPerBar[metre] === beatsPerBar[old.metre]) return { ...old, metre };
    const barred = (passage) => barStarts(passage, firstDownbeat(passage, old.downbeats), metre);
    return { ...old, metre, downbeats: passages(old.beats).flatMap(barred) };
  }

  return { tempoOf, scale, setTempo, shift, startBar, setMetre };
})();

/** The row of tools that correct the grid. A caption's page has none. */
const gridTools = (() => {
  const [SLOWEST_BPM, FASTEST_BPM] = [20, 400];
  const current = () => state.version.grid;
  const hasBeats = () => current().beats.length > 1;
  const tempo = () => gridEdits.tempoOf(current());
  const tempoText = () => (tempo() ? String(Number(tempo().toFixed(2))) : "");
  const isPossible = (bpm) => SLOWEST_BPM <= bpm && bpm <= FASTEST_BPM;
  const canScale = (ratio) => hasBeats() && isPossible(ratio * tempo());

  function apply(next) {
    state.change({ grid: next });
    notify(translate("grid_changed", { bpm: tempoText(), metre: next.metre }));
  }

  function takeTempo(text) {
    const bpm = Number(text.normalize("NFKC").replace(",", ".").replace(/\s*bpm\s*$/i, ""));
    if (isPossible(bpm)) return apply(gridEdits.setTempo(current(), bpm, player.time));
    show();
    notify(translate("bad_tempo", { low: SLOWEST_BPM, high: FASTEST_BPM }));
  }

  function show() {
    const { metre } = current();
    $("#bpm").value = tempoText();
    $("#metre").value = metre ?? "4/4";
    $("#metre").disabled = !hasBeats();
    $("#tempo").hidden = !tempo();
    $("#tempo").textContent = `${Math.round(tempo())} bpm${metre && metre !== "4/4" ? `, ${metre}` : ""}`;
    enable($("#double"), canScale(2));
    enable($("#halve"), canScale(1 / 2));
    for (const tool of ["#shift", "#bar-here", "#bar-onwards"]) enable($(tool), hasBeats());
  }

  if (isSong) {
    $("#bpm").addEventListener("change", (event) => takeTempo(event.target.value));
    $("#bpm").addEventListener("keydown", (event) => event.key === "Escape" && show());
    $("#metre").addEventListener("change", (event) => apply(gridEdits.setMetre(current(), event.target.value)));
    on("edit", show);
  }

  return {
    scale: (ratio) => canScale(ratio) && apply(gridEdits.scale(current(), ratio)),
    shift: () => hasBeats() && apply(gridEdits.shift(current())),
    startBar: (onwards) => hasBeats() && apply(gridEdits.startBar(current(), player.time, onwards)),
    toggle: () => $("#show-grid").setAttribute("aria-expanded", $("#grid-tools").classList.toggle("open")),
  };
})();
