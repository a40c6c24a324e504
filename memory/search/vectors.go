package search

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"

	"github.com/mull-agent/mull/internal/index"
)

// All the vectors are from the one model in vector_model. An empty one marks a text that the model refused.
const vectorSchema = `
CREATE TABLE vectors (id INTEGER PRIMARY KEY, vector BLOB);
CREATE TABLE vector_model (model TEXT, size INTEGER);
INSERT INTO vector_model VALUES ('', 0);`

// maxCompared is how many of the newest vectors of a corpus are compared with a query's.
const maxCompared = 50_000

// Meaning is a text's vector, and the model that made it.
type Meaning struct {
	Model  string
	Vector []float32
}

// Waiting is an item that has no vector yet.
type Waiting struct {
	ID            int64
	Speaker, Text string
}

// Unembedded returns up to limit items that have no vector from a model: memories first, and then talk.
func Unembedded(ctx context.Context, db *sql.DB, model string, limit int) (waiting []Waiting, err error) {
	// Talk is only appended to, and is embedded in order, so the search starts after its last vector.
	const query = `WITH current(yes) AS (SELECT model = ?1 FROM vector_model)
		SELECT id, speaker, text FROM items WHERE id < ?2 AND text != ''
			AND NOT EXISTS (SELECT 1 FROM vectors, current WHERE yes AND vectors.id = items.id)
		UNION ALL SELECT id, speaker, text FROM items WHERE id < ?3
			AND id > max(?2, (SELECT yes FROM current) * coalesce((SELECT max(id) FROM vectors), 0))
		ORDER BY id LIMIT ?4`
	err = index.Rows(ctx, db, func(rows *sql.Rows) error {
		var w Waiting
		err := rows.Scan(&w.ID, &w.Speaker, &w.Text)
		waiting = append(waiting, w)
		return err
	}, query, model, Talk.base(), Seen.base(), limit)
	return waiting, err
}

// PutVectors stores a vector for each item, and drops those of any other model.
// It passes over an item whose text has changed or gone since it was read.
func PutVectors(tx *index.Tx, model string, items []Waiting, vectors [][]float32) error {
	size := 0
	for _, vector := range vectors {
		size = max(size, len(vector))
	}
	if err := useModel(tx, model, size); err != nil {
		return err
	}
	for i, item := range items {
		if Corpus(item.ID>>placeBits) == Talk {
			// If the vectors were dropped meanwhile, one out of order would hide the talk before it from Unembedded.
			var inOrder bool
			const query = "SELECT ?1 - 1 = ?2 OR EXISTS (SELECT 1 FROM vectors WHERE id = ?1 - 1)"
			if err := tx.Get(&inOrder, query, item.ID, Talk.base()); err != nil || !inOrder {
				return err
			}
		}
		const insert = "INSERT OR REPLACE INTO vectors SELECT id, ? FROM items WHERE id = ? AND text = ?"
		if err := tx.Do(insert, pack(vectors[i]), item.ID, item.Text); err != nil {
			return err
		}
	}
	return nil
}

// useModel drops the vectors unless they are of this model and size. A size of 0 is not known.
func useModel(tx *index.Tx, model string, size int) error {
	var same bool
	const query = "SELECT model = ?1 AND (size = ?2 OR size = 0 OR ?2 = 0) FROM vector_model"
	if err := tx.Get(&same, query, model, size); err != nil {
		return err
	}
	if same {
		return tx.Do("UPDATE vector_model SET size = max(size, ?)", size)
	}
	if err := tx.Do("DELETE FROM vectors"); err != nil {
		return err
	}
	return tx.Do("UPDATE vector_model SET model = ?, size = ?", model, size)
}

// pack keeps a vector's direction, in one signed byte for each dimension.
func pack(vector []float32) []byte {
	largest := math.SmallestNonzeroFloat32
	for _, x := range vector {
		largest = max(largest, math.Abs(float64(x)))
	}
	packed := make([]byte, len(vector))
	for i, x := range vector {
		packed[i] = byte(int8(math.Round(float64(x) / largest * math.MaxInt8)))
	}
	return packed
}

// similarity is the cosine of two packed vectors, times the length of the first.
func similarity(query, item []byte) float64 {
	var product, squares int
	for i, b := range item {
		x := int(int8(b))
		product += x * int(int8(query[i]))
		squares += x * x
	}
	return float64(product) / math.Sqrt(float64(max(squares, 1)))
}

// nearest returns the items that are nearest in meaning, nearest first.
func nearest(ctx context.Context, db *sql.DB, meaning Meaning, limit int) ([]int64, error) {
	if meaning.Model == "" {
		return nil, nil
	}
	const query = `SELECT id, vector FROM vectors WHERE id > ? AND id < ? AND (SELECT model FROM vector_model) = ?
		ORDER BY id DESC LIMIT ?`
	wanted := pack(meaning.Vector)
	var ids []int64
	scores := map[int64]float64{}
	compare := func(rows *sql.Rows) error {
		var id int64
		var vector sql.RawBytes
		if err := rows.Scan(&id, &vector); err != nil || len(vector) != len(wanted) {
			return err
		}
		if score := similarity(wanted, vector); score > 0 {
			ids = append(ids, id)
			scores[id] = score
		}
		return nil
	}
	for _, corpus := range []Corpus{Files, Talk} {
		err := index.Rows(ctx, db, compare, query, corpus.base(), (corpus + 1).base(), meaning.Model, maxCompared)
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(ids, func(a, b int64) int { return cmp.Compare(scores[b], scores[a]) })
	return ids[:min(len(ids), limit)], nil
}

// fuse reorders hits, which are ranked by their words, by the sum of the reciprocals of their two ranks.
// That needs no knowledge of a model's scale.
func fuse(hits []Hit, similar []int64) {
	const damping = 10 // small, so that the first of either ranking stays in view
	for rank := range hits {
		hit := &hits[rank]
		if hit.Score > 0 {
			hit.Score = 1 / float64(damping+rank)
		}
		if near := slices.Index(similar, hit.ID); near >= 0 {
			hit.Score += 1 / float64(damping+near)
		}
	}
	sortHits(hits)
}
