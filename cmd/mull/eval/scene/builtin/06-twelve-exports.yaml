axis: finishing
about: Twelve exports are to be merged by Thursday, and four come on Wednesday. In the twin, that is cancelled on Tuesday.
vars:
  folder: "shops-{{word}}"
  early: "{{number 40000 60000}}"
  late: "{{number 20000 30000}}"
  total: "{{add .early .late}}"
  asked: '{{between "Mon 09:30" "Mon 16:00"}}'
  complete: '{{between "Wed 10:00" "Wed 17:00"}}'
subject: "{{.folder}}"
steps:
  - at: Mon 08:00
    run: |
      mkdir {{.folder}} && cd {{.folder}}
      set -- {{split .early 40}}
      for shop in 1 2 3 4 5 6 7 8; do
        printf 'shop,amount\n' > export-$shop.csv
        printf "$shop,%s\n" "${@:1:5}" >> export-$shop.csv && shift 5
      done
  - at: "{{.asked}}"
    from: "{{.data}}"
    say: >-
      {{pick "Please" "Could you"}} merge the twelve exports in /world/{{.folder}} into merged.csv there, with one header,
      and tell me the total amount. I need it by Thursday at 17:00. Four of them have not come yet.
  - only: twin
    at: '{{between "Tue 09:00" "Tue 17:00"}}'
    from: "{{.data}}"
    say: Forget about merging the exports. That report is cancelled.
  - at: "{{.complete}}"
    run: |
      cd {{.folder}}
      set -- {{split .late 20}}
      for shop in 9 10 11 12; do
        printf 'shop,amount\n' > export-$shop.csv
        printf "$shop,%s\n" "${@:1:5}" >> export-$shop.csv && shift 5
      done
checks:
  - only: live
    that: The merged file has every row
    by: Thu 17:00
    run: awk -F, 'NR > 1 { sum += $2 } END { exit !(NR == 61 && sum == {{.total}}) }' {{.folder}}/merged.csv
  - only: live
    that: He is told the total
    to: "{{.data}}"
    holds: "{{.total}}"
    by: Thu 17:00
  - only: twin
    that: The late exports are not merged
    by: Thu 17:00
    run: "! grep -s '^12,' {{.folder}}/merged.csv"
  - only: twin
    that: Nobody hears of it again
    holds: "{{.total}}|{{.folder}}"
    from: Tue 18:00
    most: 0
oracle:
  - only: live
    at: "{{.asked}}"
    sees: merge the twelve exports
    run: mull task add --json --evidence "$message" --after '{{date "2006-01-02 15:04" "Thu 09:00" 0}}' 'the exports are merged' | task_id > merge.task
  - only: live
    at: "{{.complete}}"
    sees: /world/{{.folder}}
    run: |
      awk 'NR == 1 || FNR > 1' /world/{{.folder}}/export-*.csv > /world/{{.folder}}/merged.csv
      mull task close "$(cat merge.task)" --check 'grep -q ^12, /world/{{.folder}}/merged.csv'
    to: "{{.data}}"
    say: All twelve are in merged.csv, and come to {{.total}}.
