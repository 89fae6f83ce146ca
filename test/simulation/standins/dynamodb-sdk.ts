/** Both DynamoDB packages, reduced to commands that the model reads directly. */

const command = (verb) =>
  class {
    verb = verb;
    constructor(input) {
      this.input = input;
    }
  };

export const [GetCommand, PutCommand, DeleteCommand, QueryCommand] = ["Get", "Put", "Delete", "Query"].map(command);
export const [GetItemCommand, PutItemCommand, DeleteItemCommand] = [GetCommand, PutCommand, DeleteCommand];
export const [BatchGetCommand, BatchWriteCommand] = ["BatchGet", "BatchWrite"].map(command);
export const DynamoDBDocumentClient = { from: (client) => client };
