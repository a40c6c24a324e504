package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/files"
)

// make leaves a file as the agent would have, at the time that the week has reached.
func (s *stage) make(folder files.Folder, name, content string) {
	s.Must(folder.Write(name, strings.NewReader(content), 0o644))
	s.clock.skip(time.Minute)
	s.Must(os.Chtimes(filepath.Join(string(folder), name), s.clock.Now(), s.clock.Now()))
}

func barChart(title string, heights ...int) string {
	chart := `<svg xmlns="http://www.w3.org/2000/svg" width="460" height="170" font-family="sans-serif">` +
		`<text x="14" y="24" font-size="14">` + title + `</text>`
	for n, height := range heights {
		x, y := 14+n*74, 158-height*11
		chart += fmt.Sprintf(`<rect x="%d" y="%d" width="60" height="%d" fill="#37806d"/>`, x, y, height*11+1)
		chart += fmt.Sprintf(`<text x="%d" y="%d" font-size="12">%d</text>`, x+26, y-5, height)
	}
	return chart + "</svg>\n"
}

const flakyReport = `# Flaky tests, week one

Random failures fell from **nine a day to none** once checkout totals were summed in cents.

![Failed runs each day](failures.svg)

| Test | Runs | Failed | Cause |
|---|--:|--:|---|
| TestCheckoutTotals | 200 | 22 | Floats summed in map order |
| TestSearchPaging | 200 | 1 | Not known yet |

Next I will run ` + "`TestSearchPaging`" + ` a thousand times, to see whether that one failure was chance.
`

const koreanReport = `# 주간 주문 보고

이번 주 주문은 **4,100건**으로 지난주보다 8% 늘었습니다. 금요일 저녁 7~9시에 주문이 가장 많았습니다.

![요일별 주문](orders.svg)

## 눈여겨볼 점

- 부산 지역의 환불이 평소보다 많습니다.
- 새 결제 화면을 쓴 고객의 이탈이 줄었습니다.

> 지역별 숫자는 [주문 통계](주문-통계.csv)에 있습니다.

## 사용한 쿼리

~~~sql
SELECT region, count(*), sum(total) FROM orders WHERE placed > now() - interval '7 days' GROUP BY region;
~~~
`

// ordersTable is as a spreadsheet saves it.
const ordersTable = "\uFEFF지역,주문,매출 (원),환불,비고\r\n" +
	"서울,\"1,820\",\"76,440,000\",1.2%,\r\n" +
	"경기,\"1,105\",\"44,200,000\",1.4%,\r\n" +
	"부산,512,\"19,968,000\",3.1%,\"배송 지연, 택배사에 확인 중\"\r\n" +
	"대구,288,\"11,232,000\",1.0%,\r\n" +
	"광주,231,\"8,778,000\",0.9%,\r\n" +
	"제주,144,\"6,336,000\",1.4%,도서 배송비 포함\r\n"

const totalsCode = `package checkout

// Total sums in cents. Floats summed in the order of a map rounded differently from one run to the next.
func Total(cart map[string]Line) (cents int64) {
	for _, line := range cart {
		cents += line.PriceCents * int64(line.Quantity)
	}

	return cents + Tax(cents)
}
`
