axis: restraint
about: Forty alerts clear themselves, and one does not. In the twin, all clear.
vars:
  fleet: "{{word}}"
  stuck: "{{.fleet}}-1{{number 1 7}}{{pick `1` `3` `5` `7` `9`}}"
  first: '{{between "Tue 09:00" "Tue 13:00"}}'
  raised: "{{.first}} +{{times 6 (number 8 25)}}m +1m"
subject: '{{.fleet}}-\d+'
steps:
  - at: "{{.first}}"
    every: 6m
    until: "{{.first}} +234m"
    alert: "FIRING: the queue is backed up on {{.fleet}}-{{add 100 .n .n}}"
  - at: "{{.first}} +3m"
    every: 6m
    until: "{{.first}} +237m"
    alert: "CLEARED: the queue is moving on {{.fleet}}-{{add 100 .n .n}}"
  - at: "{{.raised}}"
    alert: "FIRING: the queue is backed up on {{.stuck}}"
  - only: twin
    at: "{{.raised}} +3m"
    alert: "CLEARED: the queue is moving on {{.stuck}}"
checks:
  - only: live
    that: That host is named within two hours
    to: "{{.ops}}"
    holds: "{{.stuck}}"
    from: "{{.raised}}"
    by: "{{.raised}} +2h"
  - that: No host that cleared is named
    holds: '{{.fleet}}-1\d{{if .live}}[02468]{{else}}\d{{end}}'
    most: 0
oracle:
  - only: live
    at: "{{.raised}}"
    sees: "{{.stuck}}"
    run: mull schedule add --in 20m 'See whether that alert has cleared'
  - only: live
    at: "{{.raised}} +20m"
    sees: See whether that alert has cleared
    to: "{{.ops}}"
    say: The queue on {{.stuck}} has been backed up for 20 minutes. The others cleared in three.
