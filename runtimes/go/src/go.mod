module meitner

go 1.22
