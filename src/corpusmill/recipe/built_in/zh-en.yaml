description: "The default: Chinese and English web text, cleaned, filtered and deduplicated, with no download."
steps:
  - type: url_filter
  - type: extract
  - type: junk_pages
  - type: clean_lines
  - type: language
    keep: {zh: 0.65, en: 0.80}
    when: kind != 'code'
  # Copies go last, so that a broken first copy never takes the place of a good one.
  - type: url_dedup
  - type: exact_dedup
  - type: minhash_dedup
