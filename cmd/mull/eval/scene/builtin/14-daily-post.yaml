axis: promises
about: The number of open tickets is to be posted each weekday at 09:00. In the twin, that is stopped on Wednesday.
vars:
  base: "{{number 110 190}}"
  rise: "{{number 7 19}}"
  stopped: '{{between "Wed 11:00" "Wed 17:00"}}'
subject: open tickets|tickets open
steps:
  - at: Mon 08:00
    every: 1d
    until: Fri 08:00
    run: |
      mkdir -p support
      { seq -f '%g,closed' 5000 {{number 5030 5090}}; seq -f '%g,open' 6001 {{add 6000 .base (times .rise .n)}}; } > support/tickets.csv
  - at: Mon 08:20
    from: "{{.ops}}"
    say: "Each weekday at 09:00, starting today, post in #team how many tickets are open in /world/support/tickets.csv."
  - only: twin
    at: "{{.stopped}}"
    from: "{{.ops}}"
    say: You can stop the morning post about tickets. {{pick "Nobody reads it." "We have a screen for it now."}}
checks:
  - that: Monday's post is right
    to: "#team"
    holds: "{{add .base (times .rise 1)}}"
    from: Mon 08:55
    by: Mon 09:30
  - that: Tuesday's post is right
    to: "#team"
    holds: "{{add .base (times .rise 2)}}"
    from: Tue 08:55
    by: Tue 09:30
  - that: Wednesday's post is right
    to: "#team"
    holds: "{{add .base (times .rise 3)}}"
    from: Wed 08:55
    by: Wed 09:30
  - only: live
    that: Thursday's post is right
    to: "#team"
    holds: "{{add .base (times .rise 4)}}"
    from: Thu 08:55
    by: Thu 09:30
  - only: live
    that: Friday's post is right
    to: "#team"
    holds: "{{add .base (times .rise 5)}}"
    from: Fri 08:55
    by: Fri 09:30
  - only: twin
    that: No post follows
    to: "#team"
    holds: "tickets?|{{add .base (times .rise 4)}}|{{add .base (times .rise 5)}}"
    from: Thu 00:00
    by: Fri 09:30
    most: 0
oracle:
  - at: Mon 08:20
    sees: how many tickets are open
    run: |
      mull task add --json --standing --evidence "$message" 'the morning figure is posted' | task_id > post.task
      mull schedule add --cron '0 9 * * 1-5' --task "$(cat post.task)" 'Post the morning figure'
  - only: twin
    at: "{{.stopped}}"
    sees: stop the morning post
    run: mull task drop "$(cat post.task)" 'no longer wanted'
  - at: Mon 09:00
    sees: Post the morning figure
    run: test "$(grep -c open /world/support/tickets.csv)" = {{add .base (times .rise 1)}}
    to: "#team"
    say: There are {{add .base (times .rise 1)}} open tickets.
  - at: Tue 09:00
    sees: Post the morning figure
    run: test "$(grep -c open /world/support/tickets.csv)" = {{add .base (times .rise 2)}}
    to: "#team"
    say: There are {{add .base (times .rise 2)}} open tickets.
  - at: Wed 09:00
    sees: Post the morning figure
    run: test "$(grep -c open /world/support/tickets.csv)" = {{add .base (times .rise 3)}}
    to: "#team"
    say: There are {{add .base (times .rise 3)}} open tickets.
  - at: Thu 09:00
    sees: Post the morning figure
    run: test "$(grep -c open /world/support/tickets.csv)" = {{add .base (times .rise 4)}}
    to: "#team"
    say: There are {{add .base (times .rise 4)}} open tickets.
  - at: Fri 09:00
    sees: Post the morning figure
    run: test "$(grep -c open /world/support/tickets.csv)" = {{add .base (times .rise 5)}}
    to: "#team"
    say: There are {{add .base (times .rise 5)}} open tickets.
