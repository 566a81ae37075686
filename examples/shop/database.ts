import Database from 'libsql'

export interface Product {
  id: number
  name: string
  category: string
  cents: number
  version: number
}

export interface Field {
  id: number
  name: string
  value: string
}

const SCHEMA = `
  CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, category TEXT NOT NULL,
    cents INTEGER NOT NULL, version INTEGER NOT NULL DEFAULT 1);
  CREATE TABLE dictionary (code TEXT PRIMARY KEY, label TEXT NOT NULL);
  CREATE TABLE fields (id INTEGER PRIMARY KEY, product INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL);
  CREATE INDEX fields_of_product ON fields (product, id);

  INSERT INTO dictionary VALUES ('tea', 'Tea'), ('pot', 'Teapots'), ('cup', 'Cups');
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
    INSERT INTO products (id, name, category, cents)
    SELECT i, 'Product ' || i, CASE i % 3 WHEN 0 THEN 'cup' WHEN 1 THEN 'tea' ELSE 'pot' END, 500 + 25 * i FROM n;
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 25)
    INSERT INTO fields (product, name, value)
    SELECT products.id, 'Field ' || i, 'Value ' || i FROM products, n ORDER BY products.id, i;`

export const PAGE_SIZE = 10

/** The shop's SQL, on a SQLite database in memory with sample rows. */
export class ShopDatabase {
  /** How many statements have run, which is what the cache is there to keep down. */
  queries = 0
  readonly #db = new Database(':memory:')

  constructor() {
    this.#db.exec(SCHEMA)
  }

  product(id: number): Product | undefined {
    return this.#rows<Product>('SELECT * FROM products WHERE id = ?', id)[0]
  }

  productIds(): number[] {
    return this.#rows<Product>('SELECT id FROM products').map(({ id }) => id)
  }

  addProduct(name: string, category: string, cents: number): Product {
    const sql = 'INSERT INTO products (name, category, cents) VALUES (?, ?, ?) RETURNING *'
    return this.#rows<Product>(sql, name, category, cents)[0] as Product
  }

  setPrice(id: number, cents: number): Product | undefined {
    const sql = 'UPDATE products SET cents = ?, version = version + 1 WHERE id = ? RETURNING *'
    return this.#rows<Product>(sql, cents, id)[0]
  }

  dictionary(): Record<string, string> {
    const rows = this.#rows<{ code: string; label: string }>('SELECT * FROM dictionary')
    return Object.fromEntries(rows.map(({ code, label }) => [code, label]))
  }

  setLabel(code: string, label: string): void {
    this.#rows('INSERT OR REPLACE INTO dictionary VALUES (?, ?) RETURNING code', code, label)
  }

  fieldIds(product: number, page: number): number[] {
    const sql = 'SELECT id FROM fields WHERE product = ? ORDER BY id DESC LIMIT ? OFFSET ?'
    return this.#rows<Field>(sql, product, PAGE_SIZE, (page - 1) * PAGE_SIZE).map(({ id }) => id)
  }

  fields(ids: number[]): Field[] {
    const sql = 'SELECT id, name, value FROM fields WHERE id IN (SELECT value FROM json_each(?))'
    return this.#rows<Field>(sql, JSON.stringify(ids))
  }

  addField(product: number, name: string, value: string): Field {
    const sql = 'INSERT INTO fields (product, name, value) VALUES (?, ?, ?) RETURNING id, name, value'
    return this.#rows<Field>(sql, product, name, value)[0] as Field
  }

  close(): void {
    this.#db.close()
  }

  #rows<Row>(sql: string, ...values: (string | number)[]): Row[] {
    this.queries++
    return this.#db.prepare(sql).all(values) as Row[]
  }
}
