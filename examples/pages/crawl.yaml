# The sample crawl, in order. `page` is put into `layout`; `replace` and `repeat` alter it first.

# Worth keeping
- {url: "https://www.example.com/science/tides", page: tides, layout: en}
- {url: "https://kitchen.example.org/guides/sourdough", page: sourdough, layout: en}
- {url: "https://www.example.com/engineering/bridges?id=17", page: bridges, layout: en}
- {url: "https://docs.example.org/guide/retries.html", page: retries, layout: en}
- {url: "https://stats.example.net/releases/libraries-2023", page: libraries, layout: en}
- {url: "https://zh.example.com/culture/tea.html", page: tea, layout: hans}
- {url: "http://news.example.net/2024/05/sponge-city.shtml", page: sponge-city, layout: hans, charset: gbk}
- {url: "https://blog.example.org/posts/slow-queries", page: indexes, layout: hans}
- {url: "http://tw.example.org/nature/migration.htm", page: migration, layout: hant, charset: big5}

# The same address with tracking parameters, exact copies on other hosts, and near copies
- {url: "https://example.com/engineering/bridges/?utm_source=feed&id=17", page: bridges, layout: en}
- {url: "https://mirror.example.net/tides", page: tides, layout: en}
- {url: "https://reprint.example.net/a/1024.html", page: tea, layout: hans}
- url: https://recipes.example.net/starter
  page: sourdough
  layout: en
  replace: {"where a little sourness is welcome": "where a little sourness does no harm"}
- url: https://digest.example.com/city/rain.html
  page: sponge-city
  layout: hans
  replace: {"近年来": "最近几年"}

# Junk
- {url: "https://www.example.com/science/eclipses", page: soft-404, layout: en}
- {url: "https://zh.example.com/culture/old.html", page: soft-404-zh, layout: hans}
- {url: "https://docs.example.org/guide/missing.html", page: not-found, layout: bare, status: 404}
- {url: "https://shop.example.com/consent", page: consent, layout: bare}
- {url: "https://win.example.net/bonus", page: casino, layout: bare, repeat: 30}
- {url: "https://win.example.net/zh/bonus", page: casino-zh, layout: bare, repeat: 30}
- {url: "https://www.example.com/tags", page: tags, layout: en}
- {url: "https://fr.example.org/velo/hiver", page: velo, layout: bare}
- {url: "http://old.example.net/tea.htm", page: tea, layout: hans, charset: gbk, label: windows-1252}
- {url: "https://www.example.com/images/pixel.gif", image: true}
