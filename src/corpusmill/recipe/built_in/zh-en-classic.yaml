description: "The common tutorial pipeline: trafilatura, language, basic rules, then URL and MinHash deduplication."
steps:
  - type: url_filter
  - type: extract
    engine: trafilatura
    min_characters: 100
  - type: language
    keep: {zh: 0.65, en: 0.80}
  - type: basic_rules
  - type: url_dedup
  - type: minhash_dedup
    threshold: 0.8
