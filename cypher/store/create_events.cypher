UNWIND $rows AS row
CREATE (event:<label>:Event) SET event = row
