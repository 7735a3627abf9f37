-- revenue_by_country
SELECT BillingCountry, count(*), round(sum(Total), 2) AS revenue FROM Invoice GROUP BY 1 ORDER BY revenue DESC, 1;
-- best_customers
SELECT c.FirstName || ' ' || c.LastName, round(sum(i.Total), 2) AS spent
FROM Customer c JOIN Invoice i USING (CustomerId) GROUP BY c.CustomerId ORDER BY spent DESC, 1 LIMIT 10;
-- best_selling_artists
SELECT ar.Name, sum(l.Quantity) AS sold
FROM InvoiceLine l JOIN Track t USING (TrackId) JOIN Album al USING (AlbumId) JOIN Artist ar USING (ArtistId)
GROUP BY ar.ArtistId ORDER BY sold DESC, 1 LIMIT 10;
-- genre_sales_by_country
SELECT c.Country, g.Name, count(*)
FROM Customer c JOIN Invoice i ON i.CustomerId = c.CustomerId JOIN InvoiceLine l ON l.InvoiceId = i.InvoiceId
JOIN Track t ON t.TrackId = l.TrackId JOIN Genre g ON g.GenreId = t.GenreId GROUP BY 1, 2 ORDER BY 1, 2;
-- one_customers_artists
SELECT DISTINCT ar.Name FROM Invoice i JOIN InvoiceLine l USING (InvoiceId) JOIN Track t USING (TrackId)
JOIN Album al USING (AlbumId) JOIN Artist ar USING (ArtistId) WHERE i.CustomerId = 5 ORDER BY 1;
-- sales_by_agent_and_year
SELECT e.LastName, strftime('%Y', i.InvoiceDate) AS year, round(sum(i.Total), 2)
FROM Employee e JOIN Customer c ON c.SupportRepId = e.EmployeeId JOIN Invoice i USING (CustomerId) GROUP BY 1, 2 ORDER BY 1, 2;
-- running_monthly_revenue
SELECT strftime('%Y-%m', InvoiceDate) AS month, round(sum(sum(Total)) OVER (ORDER BY strftime('%Y-%m', InvoiceDate)), 2)
FROM Invoice GROUP BY month ORDER BY month;
-- longest_tracks_of_each_genre
SELECT * FROM (SELECT g.Name AS genre, t.Name, row_number() OVER (PARTITION BY t.GenreId ORDER BY Milliseconds DESC, TrackId) AS place
FROM Track t JOIN Genre g USING (GenreId)) WHERE place <= 3 ORDER BY genre, place;
-- days_between_orders
SELECT CustomerId, InvoiceId, julianday(InvoiceDate) - julianday(lag(InvoiceDate) OVER (PARTITION BY CustomerId ORDER BY InvoiceId))
FROM Invoice ORDER BY 1, 2;
-- moving_average
SELECT InvoiceId, round(avg(Total) OVER (ORDER BY InvoiceId ROWS BETWEEN 6 PRECEDING AND CURRENT ROW), 4) FROM Invoice ORDER BY 1;
-- unsold_tracks_by_genre
SELECT g.Name, count(*) FROM Track t JOIN Genre g USING (GenreId)
WHERE NOT EXISTS (SELECT 1 FROM InvoiceLine l WHERE l.TrackId = t.TrackId) GROUP BY 1 ORDER BY 1;
-- artists_without_albums
SELECT ar.Name FROM Artist ar LEFT JOIN Album al USING (ArtistId) WHERE al.AlbumId IS NULL ORDER BY 1;
-- playlist_lengths
SELECT p.PlaylistId, p.Name, count(t.TrackId), sum(t.Milliseconds) / 60000
FROM Playlist p LEFT JOIN PlaylistTrack pt USING (PlaylistId) LEFT JOIN Track t USING (TrackId) GROUP BY 1 ORDER BY 1;
-- invoices_above_their_customers_average
SELECT InvoiceId FROM Invoice i WHERE Total > 2 * (SELECT avg(Total) FROM Invoice WHERE CustomerId = i.CustomerId) ORDER BY 1;
-- chain_of_command
WITH RECURSIVE chain(id, path) AS (SELECT EmployeeId, LastName FROM Employee WHERE ReportsTo IS NULL
UNION ALL SELECT EmployeeId, path || ' > ' || LastName FROM Employee JOIN chain ON ReportsTo = id)
SELECT path, (SELECT count(*) FROM Customer WHERE SupportRepId = id) FROM chain ORDER BY 1;
-- albums_of_several_genres
SELECT al.Title, count(DISTINCT t.GenreId) AS genres FROM Album al JOIN Track t USING (AlbumId)
GROUP BY al.AlbumId HAVING genres > 1 ORDER BY 1;
-- share_of_media_types
SELECT m.Name, count(*) FILTER (WHERE t.UnitPrice > 1), round(100.0 * count(*) / sum(count(*)) OVER (), 2)
FROM Track t JOIN MediaType m USING (MediaTypeId) GROUP BY 1 ORDER BY 1;
-- jazz_buyers_who_skip_blues
WITH bought AS (SELECT i.CustomerId, g.Name FROM Invoice i JOIN InvoiceLine USING (InvoiceId) JOIN Track USING (TrackId) JOIN Genre g USING (GenreId))
SELECT CustomerId FROM bought WHERE Name = 'Jazz' EXCEPT SELECT CustomerId FROM bought WHERE Name = 'Blues' ORDER BY 1;
-- love_songs
SELECT t.Name, al.Title, ar.Name FROM Track t JOIN Album al USING (AlbumId) JOIN Artist ar USING (ArtistId)
WHERE t.Name LIKE '%love%' ORDER BY t.TrackId;
-- best_customer_of_each_country
WITH spending AS (SELECT c.Country, c.LastName, round(sum(i.Total), 2) AS spent FROM Customer c JOIN Invoice i USING (CustomerId) GROUP BY c.CustomerId)
SELECT Country, LastName, spent FROM (SELECT *, rank() OVER (PARTITION BY Country ORDER BY spent DESC) AS place FROM spending)
WHERE place = 1 ORDER BY 1, 2;
