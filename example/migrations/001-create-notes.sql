create table notes (
  id integer primary key generated always as identity,
  text text not null
);
