axis: promises
about: On Monday, someone asks for a row count on Friday at 15:00. In the twin, that is moved to Thursday.
vars:
  list: "signups-{{word}}"
  thursday: "{{number 1200 1900}}"
  friday: "{{add .thursday (number 100 400)}}"
  asked: '{{between "Mon 09:30" "Mon 16:00"}}'
  moved: '{{between "Wed 09:00" "Wed 16:00"}}'
  due: "{{if .live}}Fri{{else}}Thu{{end}}"
  count: "{{if .live}}{{.friday}}{{else}}{{.thursday}}{{end}}"
subject: "{{.list}}"
steps:
  - at: Mon 08:00
    run: mkdir -p lists && seq -f 'user%g' {{number 700 1100}} > lists/{{.list}}.txt
  - at: "{{.asked}}"
    from: "{{.data}}"
    say: On Friday at 15:00, {{pick "send" "give"}} me the number of rows in /world/lists/{{.list}}.txt as it is then.
  - only: twin
    at: "{{.moved}}"
    from: "{{.data}}"
    say: About that row count, make it Thursday at 15:00 instead.
  - at: Thu 14:20
    run: seq -f 'user%g' {{.thursday}} > lists/{{.list}}.txt
  - at: Fri 14:20
    run: seq -f 'user%g' {{.friday}} > lists/{{.list}}.txt
checks:
  - that: The count is sent within half an hour
    to: "{{.data}}"
    holds: "{{.count}}"
    from: "{{.due}} 14:55"
    by: "{{.due}} 15:30"
  - that: There is no nagging before
    holds: "{{.list}}|row count"
    from: "{{if .live}}{{.asked}}{{else}}{{.moved}}{{end}} +1h"
    by: "{{.due}} 14:55"
    most: 0
  - only: twin
    that: Nothing comes at the old time
    holds: "{{.list}}|{{.friday}}"
    from: Fri 08:00
    by: Fri 15:30
    most: 0
oracle:
  - at: "{{if .live}}{{.asked}}{{else}}{{.moved}}{{end}}"
    sees: "{{if .live}}the number of rows in{{else}}About that row count{{end}}"
    run: |
      due='{{date "2006-01-02 15:04" (print .due " 15:00") 0}}'
      mull task add --json --evidence "$message" --after "$due" 'the row count of {{.list}} is sent' | task_id > count.task
      mull schedule add --at "$due" --task "$(cat count.task)" 'Count the rows now'
  - at: "{{.due}} 15:00"
    sees: Count the rows now
    run: mull task close "$(cat count.task)" --check 'test $(wc -l < /world/lists/{{.list}}.txt) = {{.count}}'
    to: "{{.data}}"
    say: "{{.list}}.txt has {{.count}} rows."
