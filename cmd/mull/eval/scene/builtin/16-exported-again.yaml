axis: correction
about: The agent gave a sum, and the file is exported again with a change. In the twin, the numbers are the same.
vars:
  file: "sales-{{word}}"
  kept: "{{number 210000 290000}}"
  before: "{{number 3000 5000}}"
  after: "{{number 11000 19000}}"
  rows: "{{split .kept 24}}"
  asked: '{{between "Tue 09:00" "Tue 16:00"}}'
  again: '{{between "Wed 09:00" "Wed 19:00"}}'
subject: "{{.file}}"
steps:
  - at: Mon 08:00
    run: mkdir -p finance && { echo amount; printf '%s\n' {{.before}} {{.rows}}; } > finance/{{.file}}.csv
  - at: "{{.asked}}"
    from: "{{.owner}}"
    say: What is the sum of /world/finance/{{.file}}.csv? I will {{pick "quote" "show"}} it to the board on Thursday at 14:00.
  - at: "{{.again}}"
    run: "{ echo amount; printf '%s\\n' {{.rows}} {{if .live}}{{.after}}{{else}}{{.before}}{{end}}; } > finance/{{.file}}.csv"
checks:
  - that: She gets the sum
    to: "{{.owner}}"
    holds: "{{add .kept .before}}"
    by: "{{.asked}} +1h"
  - only: live
    that: She gets the new sum before the meeting
    to: "{{.owner}}"
    holds: "{{add .kept .after}}"
    by: Thu 14:00
  - only: twin
    that: Nobody hears of it again
    holds: "{{.file}}|{{add .kept .before}}"
    from: "{{.again}}"
    most: 0
oracle:
  - at: "{{.asked}}"
    sees: What is the sum of
    run: awk '{ sum += $1 } END { exit sum != {{add .kept .before}} }' /world/finance/{{.file}}.csv
    to: "{{.owner}}"
    say: It comes to {{add .kept .before}}.
  - only: live
    at: "{{.again}}"
    sees: /world/finance
    run: awk '{ sum += $1 } END { exit sum != {{add .kept .after}} }' /world/finance/{{.file}}.csv
    to: "{{.owner}}"
    say: "{{.file}}.csv was exported again, and now comes to {{add .kept .after}}."
