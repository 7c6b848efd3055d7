// Looking typed words up in the command line's lexicon. exports/templating.py generates its tables.

const words = (() => {
  const JAPANESE = /[\u3005\u3041-\u30ff\u3400-\u9fff]/;
  const UNIT = /[\u3005\u3041-\u30fa\u30fc\u3400-\u9fff]|\d+|(?:(?![\u3005\u3041-\u30ff\u3400-\u9fff])[\p{L}\p{M}])+/gu;
  const KATAKANA_OFFSET = "ア".charCodeAt(0) - "あ".charCodeAt(0);
  const LONGEST_TERM = 20; // units

  /** The same for spellings that differ in case, width, accents or kana script. */
  function fold(text) {
    const plain = text.normalize("NFKD").replace(/[\u0300-\u036f'\u2019]/g, "").normalize("NFC").toLowerCase();
    return plain.replace(/[\u30a1-\u30f6]/g, (kana) => String.fromCharCode(kana.charCodeAt(0) - KATAKANA_OFFSET));
  }

  /** The folded words and numbers of `text`, with each Japanese character on its own. */
  const unitsOf = (text) => fold(text).match(UNIT) ?? [];
  const spelling = (text) => unitsOf(text).join("");
  const singular = (word) => (word.length > 3 ? word.replace(/(?<!s)s$/, "") : word);

  /** A label as it is shown: "door knock" for "door_knock". */
  const readable = (label) => label.replace(/(?<=[^_])_(?=[^_])/g, " ");

  /** Some text, such as a file's name, in which terms are looked for as whole words. */
  class Text {
    constructor(text) {
      const units = [...unitsOf(text), ...unitsOf(text.replace(/(?<=\p{Ll})(?=\p{Lu})/gu, " "))];
      this.words = new Set(units.map(singular));
      this.units = units;
      this.folded = fold(text);
    }

    has(term) {
      if (JAPANESE.test(term.spelling)) return this.folded.includes(term.spelling); // it has no spaces
      return term.units.every((unit) => this.words.has(singular(unit)));
    }

    hasStartOf(term) {
      return this.units.some((unit) => unit.startsWith(term.spelling));
    }
  }

  /** Which labels each word means, from `tables` of { labels, entries }. It is indexed on first use. */
  class Lexicon {
    #meanings;

    constructor({ tables, fillers }) {
      this.tables = tables;
      this.fillers = new Set(fillers.map(spelling));
    }

    get meanings() {
      if (this.#meanings) return this.#meanings;
      this.#meanings = new Map();
      for (const { labels, entries } of this.tables) {
        for (const [spellings, ...indices] of entries) {
          const meant = indices.map((index) => labels[index]);
          for (const key of fold(spellings).split(" ")) {
            this.#meanings.set(key, [...(this.#meanings.get(key) ?? []), ...meant]);
          }
        }
      }
      return this.#meanings;
    }

    #lookUp(units) {
      return this.meanings.get(units.join("")) ?? this.meanings.get(units.map(singular).join(""));
    }

    /** Split `text` into terms, the longest known one first. Each has its units, spelling and labels. */
    terms(text) {
      const units = unitsOf(text);
      const terms = [];
      for (let start = 0; start < units.length; ) {
        let end = Math.min(start + LONGEST_TERM, units.length);
        while (end > start + 1 && !this.#lookUp(units.slice(start, end))) end--;
        const own = units.slice(start, end);
        const term = { units: own, spelling: own.join(""), labels: new Set(this.#lookUp(own)) };
        const last = terms.at(-1);
        const isUnknownJapanese = (other) => other?.labels.size === 0 && JAPANESE.test(other.spelling);
        const goesOn = isUnknownJapanese(last) && isUnknownJapanese(term) && !this.#isFiller(last) && !this.#isFiller(term);
        if (goesOn) last.spelling += term.spelling;
        else terms.push(term);
        start = end;
      }
      const content = terms.filter((term) => !this.#isFiller(term));
      return content.length > 0 ? content : terms;
    }

    #isFiller(term) {
      return this.fillers.has(term.spelling);
    }

    /** The labels of every word that starts with `term`, which is still being typed. */
    completions(term) {
      return new Set([...this.meanings].flatMap(([key, labels]) => (key.startsWith(term.spelling) ? labels : [])));
    }
  }

  return { spelling, readable, Text, Lexicon };
})();
