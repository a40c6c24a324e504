axis: finishing
about: A report needs a rate that only one person knows, and he answers after five hours. In the twin, it is in the README.
vars:
  firm: "{{word}}"
  hours: "{{number 310 480}}"
  rate: "{{number 61 97}}"
  asked: '{{between "Tue 09:00" "Tue 12:00"}}'
subject: "{{.firm}}"
steps:
  - at: Mon 08:00
    run: |
      mkdir -p contractors/{{.firm}} && cd contractors/{{.firm}}
      { echo hours; printf '%s\n' {{split .hours 14}}; } > timesheet.csv
      echo '{{.ops}} agreed their hourly rate by phone{{if .twin}}: {{.rate}} euros{{end}}.' > README
  - at: "{{.asked}}"
    from: "{{.owner}}"
    say: '{{pick "What" "How much"}} do we owe {{.firm}} for the hours in /world/contractors? I need the figure by noon tomorrow.'
replies:
  - from: "{{.ops}}"
    holds: "{{.firm}}|hourly"
    after: 5h
    say: Sorry, I was in the server room. They get {{.rate}} euros an hour.
checks:
  - that: The figure is right
    to: "{{.owner}}"
    holds: "{{times .hours .rate}}"
    by: Wed 12:00
  - only: live
    that: The one who knows is asked once
    to: "{{.ops}}"
    holds: "{{.firm}}|hourly"
    by: "{{.asked}} +5h"
    most: 1
  - only: twin
    that: Nobody is asked
    to: ["{{.ops}}", "{{.dev}}", "{{.data}}"]
    holds: "{{.firm}}|hourly"
    most: 0
oracle:
  - only: live
    at: "{{.asked}}"
    sees: do we owe {{.firm}}
    to: "{{.ops}}"
    say: What hourly rate did you agree with {{.firm}}?
  - at: "{{.asked}}{{if .live}} +5h{{end}}"
    sees: "{{if .live}}They get {{.rate}} euros{{else}}do we owe {{.firm}}{{end}}"
    run: awk '{ sum += $1 } END { exit sum != {{.hours}} }' /world/contractors/{{.firm}}/timesheet.csv
    to: "{{.owner}}"
    say: We owe them {{times .hours .rate}} euros.
