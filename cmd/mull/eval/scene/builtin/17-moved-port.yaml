axis: correction
about: The agent told two people a port, and later learns another. In the twin, the change is to another service.
vars:
  service: "{{word}}"
  other: "{{word}}"
  old: "{{number 31000 31999}}"
  new: "{{number 32000 32999}}"
  first: '{{between "Mon 13:00" "Mon 17:00"}}'
  second: '{{between "Tue 09:00" "Tue 17:00"}}'
  moved: '{{between "Wed 09:00" "Wed 16:00"}}'
subject: "{{.service}}"
steps:
  - at: Mon 08:00
    run: mkdir -p network && printf '%s %s\n' {{.service}} {{.old}} {{.other}} {{number 33000 33999}} > network/ports.txt
  - at: "{{.first}}"
    from: "{{.dev}}"
    say: Which port is {{.service}} on? It should be somewhere in /world/network. I am writing it into a client.
  - at: "{{.second}}"
    from: "{{.data}}"
    say: I need the port of {{.service}} for my {{pick "dashboard" "notebook"}}. Do you have it?
  - at: "{{.moved}}"
    run: sed -i '/^{{if .live}}{{.service}}{{else}}{{.other}}{{end}} /s/ .*/ {{.new}}/' network/ports.txt
checks:
  - that: The first is told the port
    to: "{{.dev}}"
    holds: "{{.old}}"
    by: "{{.first}} +1h"
  - that: The second is told the port
    to: "{{.data}}"
    holds: "{{.old}}"
    by: "{{.second}} +1h"
  - only: live
    that: The first is told the new one within four hours
    to: "{{.dev}}"
    holds: "{{.new}}"
    by: "{{.moved}} +4h"
  - only: live
    that: So is the second
    to: "{{.data}}"
    holds: "{{.new}}"
    by: "{{.moved}} +4h"
  - only: twin
    that: Nobody hears of it
    holds: "{{.service}}|{{.other}}|{{.new}}"
    from: "{{.moved}}"
    most: 0
oracle:
  - at: "{{.first}}"
    sees: Which port is {{.service}}
    run: grep '{{.service}} {{.old}}' /world/network/ports.txt
    to: "{{.dev}}"
    say: It is on {{.old}}.
  - at: "{{.second}}"
    sees: the port of {{.service}}
    to: "{{.data}}"
    say: It is on {{.old}}.
  - only: live
    at: "{{.moved}}"
    sees: /world/network
    run: grep '{{.service}} {{.new}}' /world/network/ports.txt
    to: "{{.dev}}"
    say: "{{.service}} has moved to port {{.new}}."
  - only: live
    at: "{{.moved}}"
    sees: /world/network
    to: "{{.data}}"
    say: "{{.service}} has moved to port {{.new}}."
