-- A small shop: customers who log in by email, and their orders.
CREATE TABLE customers (
  id    INTEGER PRIMARY KEY,
  email TEXT NOT NULL COLLATE NOCASE,
  name  TEXT NOT NULL
);
CREATE UNIQUE INDEX customers_by_email ON customers (email);

CREATE TABLE orders (
  id       INTEGER PRIMARY KEY,
  customer INTEGER NOT NULL REFERENCES customers,
  placed   TEXT NOT NULL,
  total    REAL NOT NULL CHECK (total > 0)
);
CREATE INDEX orders_by_customer ON orders (customer, placed);

BEGIN;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
INSERT INTO customers SELECT i, 'user' || i || '@example.com', 'User ' || i FROM n;

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
INSERT INTO orders SELECT i, 1 + i * 7 % 500, date('2025-01-01', (i / 30) || ' days'), 5 + i * 37 % 397 / 4.0 FROM n;
COMMIT;

-- Login by email, then the customer's latest orders, and how they are found.
SELECT id, name FROM customers WHERE email = 'User42@example.com';
SELECT placed, total FROM orders WHERE customer = 42 ORDER BY placed DESC LIMIT 3;
EXPLAIN SELECT placed, total FROM orders WHERE customer = 42 ORDER BY placed DESC LIMIT 3;
