package tools_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
)

// pdf has one page for each text.
func pdf(pages ...string) string {
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"}
	var kids string
	for _, words := range pages {
		content := "BT /F 9 Tf 40 700 Td (" + words + ") Tj ET"
		objects = append(objects, fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", len(content), content))
		objects = append(objects, fmt.Sprintf(
			"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>", len(objects)))
		kids += fmt.Sprintf("%d 0 R ", len(objects))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Kids[%s]/Count %d>>", kids, len(pages))
	var file, offsets strings.Builder
	file.WriteString("%PDF-1.4\n")
	for i, object := range objects {
		fmt.Fprintf(&offsets, "%010d 00000 n \n", file.Len())
		fmt.Fprintf(&file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return file.String() + fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n%strailer<</Size %[1]d/Root 1 0 R>>\nstartxref\n%[3]d\n%%%%EOF\n",
		len(objects)+1, offsets.String(), file.Len())
}

func TestReadingPDFs(t *testing.T) {
	b := start(t, "", "pdftotext", "qpdf")
	var pages []string
	for n := range 500 {
		pages = append(pages, fmt.Sprintf("Tide table, entry %d. %s", n+1, strings.Repeat("and so on ", 8)))
	}
	b.write("long one.pdf", pdf(pages...))
	b.write("scan.pdf", pdf("", ""))
	b.write("cut.pdf", pdf("Words")[:60])

	if said := b.prints("read 'long one.pdf'", "pages: 500", "--- page 1 ---", "There is more: read 'long one.pdf' --pages"); len(said) > 12_000 {
		t.Errorf("it printed %d bytes", len(said))
	}
	b.prints("read 'long one.pdf' --pages 499-", "--- page 499 ---", "entry 500.")
	b.prints("read --find 'entry 377.' 'long one.pdf'", "page 377: Tide table")
	b.refuses("read 'long one.pdf' --pages 501", "has pages 1 to 500")
	b.refuses("read scan.pdf", "probably a scan", "mull look")
	b.refuses("read cut.pdf", "is damaged")
	b.refuses("read none.pdf", "No such file")
	b.refuses("qpdf --encrypt open own 256 -- 'long one.pdf' locked.pdf; read locked.pdf", "locked with a password")
	b.prints("read locked.pdf --password open --pages 2", "entry 2.")
	b.refuses("mkdir few; ln -s /usr/bin/{env,bash,python3} few; PATH=/mind/tools:/desk/few read scan.pdf", "mull sandbox install poppler-utils")
}

const makeOfficeFiles = `python3 - <<'END'
import docx, openpyxl
document = docx.Document()
document.add_heading("조수 report", 1)
row = document.add_table(1, 2).rows[0]
row.cells[0].text, row.cells[1].text = "North", "120"
document.add_page_break()
document.add_paragraph("The second page.")
document.save("a.docx")
book = openpyxl.Workbook()
book.active.append(["Region", None, "Sales"])
costs = book.create_sheet("Costs")
for n in range(1, 3001):
    costs.append([f"item {n}", n, f"=B{n}*2"])
book.save("a.xlsx")
END`

func slides(t *testing.T) string {
	const slide = `<p:sld xmlns:p="p" xmlns:a="a"><a:p><a:r><a:t>%s</a:t></a:r></a:p></p:sld>`
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, content := range map[string]string{
		"ppt/presentation.xml": `<p:presentation xmlns:p="p" xmlns:r="r"><p:sldIdLst>` +
			`<p:sldId id="256" r:id="rId2"/><p:sldId id="257" r:id="rId1"/></p:sldIdLst></p:presentation>`,
		"ppt/_rels/presentation.xml.rels": `<Relationships><Relationship Id="rId1" Target="slides/slide1.xml"/>` +
			`<Relationship Id="rId2" Target="slides/slide2.xml"/></Relationships>`,
		"ppt/slides/slide1.xml": fmt.Sprintf(slide, "Moved to the end"),
		"ppt/slides/slide2.xml": fmt.Sprintf(slide, "Welcome"),
	} {
		member, err := archive.Create(name)
		if err == nil {
			_, err = io.WriteString(member, content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestReadingOfficeFiles(t *testing.T) {
	b := start(t, "")
	b.prints(makeOfficeFiles)
	b.write("a.pptx", slides(t))
	b.write("a.csv", "\ufeffname;note\r\nkim;\"one; two\r\nthree\"\r\n")
	b.write("empty.csv", "")

	b.prints("read a.docx", "# 조수 report", "| North | 120", "--- page 2 ---\nThe second page.")
	b.prints("read a.xlsx", "1: Region |  | Sales", "--- sheet Costs ---", "There is more: read a.xlsx --sheet Costs --rows")
	b.prints("read a.xlsx --sheet 2 --rows 2999", "2999: item 2999 | 2999 | =B2999*2")
	b.prints("read a.pptx", "--- slide 1 ---\nWelcome", "--- slide 2 ---\nMoved to the end")
	b.prints("read a.csv", "1: name | note", "2: kim | one; two three")
	b.refuses("read a.xlsx --sheet Other", "has no sheet")
	b.refuses("read empty.csv", "has no text")
	b.refuses("head -c 2000 a.docx >cut.docx; read cut.docx", "is damaged")
}

func TestBashsOwnReadStillWorks(t *testing.T) {
	b := start(t, "")
	b.prints(`set -u; touch line; declare -A map
f() { local a b; IFS=: read -r a b <<<'1:2'; echo "$b$a"; }; f
printf 'x\ny\n' | while read line; do echo -n "<$line>"; done
read <<<reply; read 'map[a.b]' <<<kept; read -d . word <<<'up.to'; echo "$REPLY ${map[a.b]} $word"`, "21\n<x><y>reply kept up")
}
