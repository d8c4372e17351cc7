UNWIND $rows AS row
CREATE (event:<label>:Event) SET event += row.properties, event.date = <moment row.time>
